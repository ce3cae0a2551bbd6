// The pages on the whole server: its jobs and workers, and its bests.
#include "base/times.h"
#include "report/pages.h"
#include "report/parts.h"

namespace hone {
namespace {

constexpr size_t kMostCurves = 6;
constexpr int64_t kMostBests = 200;

Html workers_table(const std::vector<WorkerStatus>& workers) {
  HtmlTable table({"worker", "target", "state", ">temperature", ">clock", "toolchain", "token"});
  for (const auto& [info, job, conditions] : workers) {
    Html state = job != 0 ? link_to_job(job) : Html("idle");
    if (!info.fault.empty()) state = Html(R"(<span class="failed">failed: {}</span>)", info.fault);
    if (conditions.throttled) state += Html(R"( <span class="failed">throttled</span>)");
    table.add(info.name, info.targets.empty() ? "" : info.targets[0].name(), state,
              conditions.temperature_c ? Html("{:.0f}&nbsp;&deg;C", *conditions.temperature_c)
                                       : Html("&ndash;"),
              conditions.frequency_mhz ? Html("{:.0f}&nbsp;MHz", *conditions.frequency_mhz)
                                       : Html("&ndash;"),
              info.toolchain, info.token);
  }
  return table.html("No worker is attached.");
}

Html jobs_table(const std::vector<JobStatus>& jobs, std::string_view if_empty) {
  HtmlTable table(
      {"job", "name", "state", ">items", ">trials", ">priority", "owner", ">submitted", "message"});
  for (const JobStatus& status : jobs) {
    const JobRecord& job = status.record;
    table.add(link_to_job(job.id), job.name, state_html(status), job.items.size(), job.trials(),
              job.settings.priority, job.owner, utc_text(job.created_ms), job.message);
  }
  return table.html(if_empty);
}

}  // namespace

std::string overview_page(const Store& store, const Overview& overview) {
  Html curves;
  size_t shown = 0;
  for (const JobStatus& job : overview.running) {
    if (job.record.trials() > 0 && ++shown <= kMostCurves)
      curves += convergence(store, job.record).html();
  }
  std::vector<JobStatus> ended = overview.recent;
  std::erase_if(ended, [](const JobStatus& job) { return job.record.state == JobState::running; });
  return linked_page(
      "Jobs and workers",
      Html(
          R"(<h2>Running jobs</h2>{}<div class="charts">{}</div><h2>Workers</h2>{}<h2>Ended jobs</h2>{})",
          jobs_table(overview.running, "No job is running."), curves,
          workers_table(overview.workers), jobs_table(ended, "None yet.")),
      true);
}

std::string bests_page(const Store& store, const std::string& words) {
  const std::vector<Answer> found = store.finals.search(split_words(to_lower(words)), kMostBests);
  HtmlTable table({"workload", "target", "cache", "family", ">time", ">over default", ">error"});
  for (const Answer& answer : found) {
    const Finalist& best = answer.kernel;
    table.add(link_to(answer.problem.workload), answer.problem.target.name(),
              name(answer.problem.cache), best.candidate.family, time_text(best.time_us),
              best.doubt == Doubt::none ? ratio_text(best.time_us, best.default_time_us)
                                        : name(best.doubt),
              fmt::format("{:.1e}", best.error));
  }
  return linked_page(
      "Bests",
      Html(
          R"(<h1>Bests</h1><form action="bests"><input name="q" value="{}" aria-label="Words to find"
placeholder="Words of a workload, target or family"> <button>Search</button></form><p class="quiet">{}</p>{})",
          words, std::ssize(found) == kMostBests ? fmt::format("The newest {}.", kMostBests) : "",
          table.html("No best matches.")));
}

}  // namespace hone
