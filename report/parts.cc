#include "report/parts.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "base/times.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

constexpr int64_t kMostCurveTrials = 2000;

Chart::Series curve(const Store& store, const JobRecord& job, const JobItem& item) {
  Chart::Series series{to_text(item.workload), true};
  double count = 0;
  double best = 0;
  for (const Trial& trial : store.trials.list(
           {item.workload, item.target.name(), job.settings.cache, job.id, 0, kMostCurveTrials})) {
    if (trial.phase != Phase::search) continue;
    ++count;
    const Outcome& outcome = trial.outcome;
    if (!outcome.ok() || outcome.yardstick_us / outcome.time_us <= best) continue;
    if (best > 0) series.points.push_back({count, best});
    series.points.push_back({count, best = outcome.yardstick_us / outcome.time_us});
  }
  if (best > 0) series.points.push_back({count, best});
  if (item.target != job.items.front().target || item.target != job.items.back().target)
    series.name += " on " + item.target.name();
  return series;
}

}  // namespace

std::string linked_page(std::string_view title, const Html& body, bool live) {
  return Html::document(
      title,
      Html(
          R"(<nav><b>Hone</b><a href="./">Jobs and workers</a><a href="bests">Bests</a><a href="metrics">Metrics</a></nav>{})",
          body),
      live);
}

Html link_to(const Workload& workload) {
  const std::string text = to_text(workload);
  return Html(R"(<a href="workload?text={}">{}</a>)", percent_encoded(text), text);
}

Html link_to_job(int64_t job) { return Html(R"(<a href="job?id={0}">job&nbsp;{0}</a>)", job); }

std::string utc_text(int64_t unix_ms) {
  return fmt::format("{:%F %T} UTC", fmt::gmtime(std::time_t{unix_ms / 1000}));
}

std::string ratio_text(double time_us, double base_us) {
  return time_us > 0 && base_us > 0 ? fmt::format("{:.2f}x", base_us / time_us) : "";
}

Html state_html(const JobStatus& job) {
  const JobState state = job.record.state;
  if (state != JobState::running) return Html(R"(<span class="{0}">{0}</span>)", name(state));
  return Html(R"(<progress value="{:.3f}"></progress> {})", job.progress,
              job.seconds_left < 0 ? "running" : clock_text(job.seconds_left) + " left");
}

Chart convergence(const Store& store, const JobRecord& job) {
  Chart chart{
      fmt::format("Convergence of job {}", job.id), {"trials"}, {"speed over the default's"}};
  std::vector<const JobItem*> begun;
  for (const JobItem& item : job.items) {
    if (item.trials > 0) begun.push_back(&item);
  }
  // Those that are being tuned go first.
  const auto rank = [](const JobItem* item) {
    return std::pair(item->ending != Ending::open, -item->trials);
  };
  std::stable_sort(begun.begin(), begun.end(),
                   [&](const JobItem* a, const JobItem* b) { return rank(a) < rank(b); });
  chart.note = "The best trial so far. The finals time the leaders again.";
  if (begun.size() > Chart::kColours) {
    chart.note += fmt::format(" {} more workloads are not shown.", begun.size() - Chart::kColours);
    begun.resize(Chart::kColours);
  }
  for (const JobItem* item : begun) chart.series.push_back(curve(store, job, *item));
  return chart;
}

}  // namespace hone
