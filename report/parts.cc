#include "report/parts.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "base/times.h"
#include "kernels/lookup/lookup.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

constexpr int64_t kMostCurveTrials = 2000;

// Gives the item's best, if its finals are over and have timed it beside the default.
std::optional<Finalist> raced_best(const Store& store, const JobRecord& job, const JobItem& item) {
  if (item.ending != Ending::confirmed) return std::nullopt;
  const std::optional<Answer> best =
      exact_match([&](const Problem& problem) { return store.finals.finalists(problem); },
                  {{item.workload, item.target, job.settings.cache},
                   job.settings.max_error_for(item.workload),
                   job.settings.family});
  return best && best->kernel.default_time_us > 0 ? std::optional(best->kernel) : std::nullopt;
}

// The default is its own yardstick, so any other ratio than 1 between its two timings is noise.
double gain_of(const Trial& trial) {
  if (!trial.outcome.ok()) return 0;
  if (trial.program_id == trial.yardstick_id) return 1;
  return trial.outcome.yardstick_us / trial.outcome.time_us;
}

// The best of many short timings is too good, so the finals' gain bounds the curve.
Chart::Series curve(const Store& store, const JobRecord& job, const JobItem& item) {
  Chart::Series series{to_text(item.workload), true};
  const std::optional<Finalist> raced = raced_best(store, job, item);
  const double most = raced ? raced->default_time_us / raced->time_us : HUGE_VAL;
  double count = 0;
  double best = 0;
  for (const Trial& trial : store.trials.list(
           {item.workload, item.target.name(), job.settings.cache, job.id, 0, kMostCurveTrials})) {
    if (trial.phase != Phase::search) continue;
    ++count;
    const double gain = std::min(gain_of(trial), most);
    if (gain <= best) continue;
    if (best > 0) series.points.push_back({count, best});
    series.points.push_back({count, best = gain});
  }
  if (best > 0) series.points.push_back({count, best});
  if (raced) {
    series.mark = {count, most,
                   ratio_text(raced->time_us, raced->default_time_us) + " in the finals"};
  }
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
  Chart chart{fmt::format("Convergence of job {}", job.id),
              {.title = "trials", .is_count = true},
              {"speed over the default's"}};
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
  chart.note =
      "A line is the best trial so far, up to the gain that the finals confirmed, which is its "
      "dot.";
  if (begun.size() > Chart::kColours) {
    chart.note += fmt::format(" {} more workloads are not shown.", begun.size() - Chart::kColours);
    begun.resize(Chart::kColours);
  }
  for (const JobItem* item : begun) chart.series.push_back(curve(store, job, *item));
  return chart;
}

}  // namespace hone
