#include "client/commands/commands.h"
#include "client/import/inputs.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "client/output/trial_formats.h"
#include "client/service/kernel_inputs.h"
#include "client/service/service.h"
#include "kernels/space/family.h"

namespace hone {
namespace {

constexpr size_t kPrintBytes = 1 << 16;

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
  for (const CountedWorkload& entry : resolved_inputs(options).workloads)
    wanted.emplace_back(entry.workload);
  if (options.inputs.empty()) wanted.emplace_back();
  const std::unique_ptr<Service> service = open_service(options, Need::records);
  const TrialSource trials = [&](const TrialVisitor& visit) {
    for (const std::optional<Workload>& workload : wanted) {
      service->for_each_trial({.workload = workload, .job = options.job}, [&](const Trial& trial) {
        if (passes_filters(trial, options)) visit(trial);
      });
    }
  };
  std::string pending;
  const TextSink out = [&](std::string_view text) {
    if ((pending += text).size() >= kPrintBytes) print(std::exchange(pending, ""));
  };
  if (options.format == TrialFormat::t4) {
    write_t4(trials, out);
  } else if (options.format == TrialFormat::csv) {
    write_csv(trials, out);
  } else if (options.json) {
    write_json(trials, out);
  } else if (write_tables(trials, out) == 0) {
    remark("no trials");
  }
  print(pending);
  return 0;
}

int jobs_command(const Options& options) {
  Json list = Json::array();
  Table table({">job", "name", "state", ">progress", ">items", ">trials", "submitted", "message"});
  for (const JobStatus& status : open_service(options, Need::state)->jobs()) {
    const JobRecord& job = status.record;
    list.push_back(to_json(status));
    table.add({std::to_string(job.id), job.name, name(job.state),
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
    targets.reserve(info.targets.size());
    for (const Target& target : info.targets) targets.push_back(target.name());
    std::vector<std::string> builds_for;
    builds_for.reserve(info.builds_for.size());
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
