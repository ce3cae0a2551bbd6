#include <algorithm>
#include <set>

#include "base/signals.h"
#include "client/commands/commands.h"
#include "client/output/destination.h"
#include "client/output/model_report.h"
#include "client/run/core_lock.h"
#include "client/service/service.h"
#include "graph/run/records.h"
#include "kernels/compile/compile_cache.h"
#include "kernels/lookup/lookup.h"
#include "kernels/lookup/named_kernels.h"
#include "kernels/runtime/backend.h"
#include "schema/custom/named_kernel.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// Whatever else is at the path may be the only copy of something, the database above all.
void check_destination(const Path& path) try {
  if (std::filesystem::exists(path) && !std::filesystem::is_empty(path)) Snapshot{path};
} catch (const Error&) {
  reject("{} exists and is not a snapshot; choose another --out", path.string());
}

// Gives what libhone may ask for on `target`: the finalists, the kernels of whole models, the
// defaults that it falls back to, and the stand-ins for those of `wanted` that are not tuned.
std::vector<Program> programs_on(const Snapshot& snapshot, const Target& target,
                                 std::vector<Workload> wanted) {
  std::vector<Program> programs;
  for (const Problem& problem : snapshot.tuned(target)) {
    for (Finalist& stored : snapshot.finalists(problem)) {
      if (std::optional<Finalist> finalist = servable(std::move(stored), target))
        programs.push_back(std::move(finalist->program));
    }
    if (std::ranges::count(wanted, problem.workload) == 0) wanted.push_back(problem.workload);
  }
  for (const PlanRecord& record : snapshot.plans(target.name(), "")) {
    for (const auto& [text, kernel] : record.kernels) {
      if (auto answer = graph::planned_answer(record, {parse_workload(text), target}))
        programs.push_back(std::move(answer->kernel.program));
    }
  }
  for (const Workload& named : wanted) {
    // libhone has only a custom kernel's text, and what the snapshot holds.
    const Workload workload = with_definition(snapshot, parse_workload(to_text(named)));
    if (const Custom* kernel = workload.custom();
        kernel != nullptr && (kernel->backend != target.backend || !kernel->definition))
      continue;
    Query query{{workload, target}, default_max_error(workload.out)};
    programs.push_back(default_answer(query, "").kernel.program);
    for (const Cache cache : {Cache::warm, Cache::cold}) {
      query.problem.cache = cache;
      programs.push_back(look_up(snapshot, query).kernel.program);
      programs.push_back(
          look_up(snapshot, {query.problem, query.max_error, kPlainSums}).kernel.program);
    }
  }
  for (size_t i = 0; i < programs.size(); ++i) {
    if (!programs[i].trusted.empty()) programs.push_back(Program(programs[i].trusted[0]));
  }
  return programs;
}

std::map<std::string, std::string> build_all(const Snapshot& snapshot,
                                             const std::vector<Workload>& wanted) {
  const DeviceLock cores = lock_cores();
  CompileCache cache;
  std::map<std::string, std::string> binaries;
  for (const Target& target : snapshot.targets()) {
    if (!backend_of(target.backend).has_portable_binaries()) continue;
    for (const Program& program : programs_on(snapshot, target, wanted)) {
      std::string& bytes = binaries[program.id()];
      if (bytes.empty()) bytes = read_file(cache.build(program).value().path, SIZE_MAX);
    }
  }
  return binaries;
}

// It also remarks on what a deployment would miss.
Json contents_of(const Snapshot& snapshot, const std::vector<Workload>& wanted) {
  Json json = {{"targets", Json::array()}, {"bests", 0}, {"untuned", Json::array()}};
  size_t bests = 0;
  for (const Target& target : snapshot.targets()) {
    json["targets"].push_back(target.name());
    bests += snapshot.tuned(target).size();
  }
  json["bests"] = bests;
  for (const Workload& workload : wanted) {
    if (!snapshot.tuned(workload).empty()) continue;
    json["untuned"].push_back(to_text(workload));
    remark(fmt::format("'{}' is not tuned", to_text(workload)));
  }
  if (bests == 0) remark("the snapshot is empty, so libhone will serve default configs");
  return json;
}

// A filter may leave out the source that a kernel's name means in the database.
void remark_on_older_sources(const Snapshot& snapshot, Service& service) {
  std::set<std::pair<std::string, BackendId>> names;
  for (const Target& target : snapshot.targets()) {
    for (const Problem& problem : snapshot.tuned(target)) {
      if (const Custom* kernel = problem.workload.custom())
        names.emplace(kernel->name, kernel->backend);
    }
  }
  for (const auto& [name, backend] : names) {
    const Workload named{NamedKernel{name, backend}};
    const std::string held = kernels_for(snapshot, named).at(0).get<Custom>().source;
    const std::string latest = service.kernels(named, "").at(0).get<Custom>().source;
    if (held == latest) continue;
    remark(fmt::format("in this snapshot '{}' means the older source {}, since it lacks {}",
                       to_text(named), held, latest));
  }
}

}  // namespace

int snapshot_command(const Options& options) {
  SnapshotFilter filter{.targets = options.filters()};
  if (!options.inputs.empty()) {
    for (const CountedWorkload& entry : required_inputs(options).workloads)
      filter.workloads.push_back(entry.workload);
  }
  if (options.out.empty() || std::filesystem::is_directory(options.out))
    reject("--out '{}' must name a file", options.out.string());
  check_destination(options.out);
  check_output(options.out, Output::snapshot, options);
  catch_stop_signals();
  const ScratchFolder scratch;
  const Path draft = scratch.path() / "snapshot";
  const std::unique_ptr<Service> service = open_service(options, Need::records);
  service->write_snapshot(filter, draft);
  remark_on_older_sources(Snapshot(draft), *service);
  Json json = contents_of(Snapshot(draft), filter.workloads);
  std::map<std::string, std::string> binaries;
  if (options.prebuild) binaries = build_all(Snapshot(draft), filter.workloads);
  add_binaries(draft, binaries);
  const std::string bytes = read_file(draft, SIZE_MAX);
  throw_if_stopped();
  write_file(options.out, bytes);

  json.update(
      {{"snapshot", options.out.string()}, {"bytes", bytes.size()}, {"prebuilt", binaries.size()}});
  print(options.json
            ? json_text(json)
            : fmt::format("wrote {} ({} kB): {} bests on {} targets, {} kernels prebuilt\n",
                          options.out.string(), bytes.size() / 1000, json["bests"].dump(),
                          json["targets"].size(), binaries.size()));
  return 0;
}

}  // namespace hone
