#include "client/commands/commands.h"
#include "client/inputs.h"
#include "client/output.h"
#include "client/service.h"
#include "client/table.h"
#include "client/trial_formats.h"
#include "kernels/family.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// A table for each problem, in order of first appearance.
std::string trials_text(const std::vector<Trial>& trials) {
  std::map<std::string, size_t> places;
  std::vector<std::pair<std::string, Table>> tables;
  for (const Trial& trial : trials) {
    const auto& [workload, target, cache] = trial.problem;
    const std::string title =
        fmt::format("{} on {}, {}", to_text(workload), target.name(), name(cache));
    const auto [place, is_new] = places.emplace(title, tables.size());
    if (is_new) {
      tables.emplace_back(title, Table({">trial", ">job", "phase", "status", ">time", ">spread",
                                        ">error", "family", "config"}));
    }
    const Outcome& outcome = trial.outcome;
    tables[place->second].second.add(
        {std::to_string(trial.id), std::to_string(trial.job), name(trial.phase),
         name(outcome.status), outcome.ok() ? time_text(outcome.time_us) : "",
         outcome.ok() ? fmt::format("{:.1f}%", 100 * outcome.spread) : "",
         outcome.error && workload.is_verified() ? fmt::format("{:.1e}", *outcome.error) : "",
         trial.candidate.family, to_text(trial.candidate.config)},
        {outcome.ok() && outcome.conditions.throttled ? "timed while throttled" : outcome.reason});
  }
  std::string text;
  for (const auto& [title, table] : tables) {
    text += fmt::format("{}{}\n{}", text.empty() ? "" : "\n", title, table.text());
  }
  return text;
}

bool passes_filters(const Trial& trial, const Options& options) {
  const std::string& family = options.settings.family;
  return options.wants(trial.problem.target) &&
         (family.empty() || allows(family, trial.candidate.family, trial.problem));
}

int show(const Options& options, const std::string& what, const Json& list,
         const std::string& text) {
  if (options.json) {
    print_json({{what, list}});
  } else if (list.empty()) {
    remark("no " + what);
  } else {
    print(text);
  }
  return 0;
}

}  // namespace

int trials_command(const Options& options) {
  if (options.format && options.json) reject("--format and --json cannot go together");
  std::vector<std::optional<Workload>> wanted;
  for (const CountedWorkload& entry : read_inputs(options.inputs, options.model).workloads)
    wanted.emplace_back(entry.workload);
  if (options.inputs.empty()) wanted.emplace_back();
  const std::unique_ptr<Service> service = open_service(options, Need::records);
  std::vector<Trial> trials;
  for (const std::optional<Workload>& workload : wanted) {
    for (Trial& trial : service->trials({.workload = workload, .job = options.job})) {
      if (passes_filters(trial, options)) trials.push_back(std::move(trial));
    }
  }
  if (options.format) {
    print(options.format == TrialFormat::t4 ? json_text(to_t4(trials)) : to_csv(trials));
    return 0;
  }
  Json list = Json::array();
  for (const Trial& trial : trials) list.push_back(to_json(trial));
  return show(options, "trials", list, trials_text(trials));
}

int jobs_command(const Options& options) {
  Json list = Json::array();
  Table table({">job", "state", ">progress", ">items", ">trials", "submitted", "message"});
  for (const JobStatus& status : open_service(options, Need::state)->jobs()) {
    const JobRecord& job = status.record;
    list.push_back(to_json(status));
    table.add({std::to_string(job.id), name(job.state),
               job.state == JobState::running ? fmt::format("{:.0f}%", 100 * status.progress) : "",
               std::to_string(job.items.size()), std::to_string(job.trials()),
               local_time(job.created_ms), job.message});
  }
  return show(options, "jobs", list, table.text());
}

int workers_command(const Options& options) {
  Json list = Json::array();
  Table table({"worker", "state", "toolchain"});
  for (const auto& [info, job, conditions] : open_service(options, Need::state)->workers()) {
    std::vector<std::string> targets;
    for (const Target& target : info.targets) targets.push_back(target.name());
    std::vector<std::string> builds_for;
    for (const Architecture each : info.builds_for) builds_for.push_back(name(each));
    list.push_back({{"name", info.name},
                    {"targets", targets},
                    {"toolchain", info.toolchain},
                    {"job", job != 0 ? Json(job) : Json()},
                    {"architecture", name(info.architecture)},
                    {"compile", name(info.compiling)},
                    {"builds_for", builds_for},
                    {"allows_custom", info.allows_custom},
                    {"fault", text_or_null(info.fault)},
                    {"token", text_or_null(info.token)},
                    {"temperature_c", if_set(conditions.temperature_c)}});
    std::string state = job != 0 ? fmt::format("job {}", job) : "idle";
    if (!info.fault.empty()) {
      state = "failed";
      targets.push_back(info.fault);
    }
    if (!builds_for.empty()) targets.push_back("builds for " + join(builds_for, " and "));
    if (info.allows_custom) targets.emplace_back("allows custom kernels");
    table.add({info.name, state,
               info.compiling == Compiling::elsewhere ? "another worker's" : info.toolchain},
              targets);
  }
  return show(options, "workers", list, table.text());
}

}  // namespace hone
