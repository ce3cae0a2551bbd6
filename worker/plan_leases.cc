// The Evaluator's work on a whole model. See schema/plan_run.h.
#include "base/clock.h"
#include "base/resources.h"
#include "schema/machine_fault.h"
#include "schema/plan_run.h"
#include "schema/workload_text.h"
#include "worker/evaluator.h"

namespace hone {
namespace {

constexpr double kSecondsOfAProbe = 0.05;

// An outcome that is ok travels only with a time and an error.
Outcome plain_success() { return {.time_us = 1, .error = 0}; }

// It keeps a failure out of the cache.
struct FailedCheck {
  Outcome outcome;
};

}  // namespace

void Evaluator::run_plans(const Lease& lease, const Carrier& carrier, const Reporter& report,
                          const KeepWaiting& keep_waiting) try {
  const PlanRun run = parse_plan_run(lease.plan_run);
  const std::vector<Build> builds = build_all(lease, keep_waiting);
  if (run.has_plans())
    return report(
        {{0, run_in_runner(lease, result_bytes(run, lease), builds, carrier, keep_waiting)}});
  for (size_t i = 0; i < builds.size(); ++i) {
    const std::optional<Library>& library = builds[i].library;
    report({{i, !library ? builds[i].failure
                : run.purpose == PlanRun::Purpose::probe
                    ? check_alone(lease, i, keep_waiting)
                    : remembered_check(lease, i, *library, keep_waiting)}});
  }
} catch (const Recalled&) {
  // Its client has gone.
} catch (const Error& error) {
  std::vector<Report> all(lease.entries.size(), {0, machine_fault(error.what())});
  for (size_t i = 0; i < all.size(); ++i) all[i].entry = i;
  report(std::move(all));
}

std::vector<Build> Evaluator::build_all(const Lease& lease, const KeepWaiting& keep_waiting) {
  DeviceLock cores;
  if (!cores.acquire(DeviceLock::Use::building, keep_waiting, wait_observer_)) throw Recalled();
  Builder builder(lease.programs(), lease.binaries, cache_, parallel_builds_, device_.number);
  std::vector<Build> builds;
  builds.reserve(lease.entries.size());
  for (const LeaseEntry& entry : lease.entries)
    builds.push_back(builder.take(&entry.program, keep_waiting));
  return builds;
}

// It is checked as a finalist would be.
Outcome Evaluator::check_alone(const Lease& lease, size_t entry, const KeepWaiting& keep_waiting) {
  Lease own{lease.id, lease.target, Cache::warm, Phase::final, {lease.entries[entry]}};
  own.timing_seconds = kSecondsOfAProbe;
  own.timeout_seconds = lease.timeout_seconds;
  if (const auto built = lease.binaries.find(own.entries[0].program.id());
      built != lease.binaries.end())
    own.binaries.insert(*built);
  std::optional<Outcome> outcome;
  evaluate(
      own, [&](const std::vector<Report>& reports) { outcome = reports.at(0).outcome; },
      keep_waiting);
  if (!outcome) throw Recalled();
  return *outcome;
}

Outcome Evaluator::remembered_check(const Lease& lease, size_t entry, const Library& library,
                                    const KeepWaiting& keep_waiting) try {
  const auto& [program, max_error] = lease.entries[entry];
  // The library's name has the digests of its compiler, its code and itself.
  const std::string key = fmt::format("passed on {} {} {} {}", lease.target.name(), program.id(),
                                      max_error, library.path.filename().string());
  cache_.recall(key, [&] {
    if (Outcome outcome = check_alone(lease, entry, keep_waiting); !outcome.ok())
      throw FailedCheck{std::move(outcome)};
    return std::string(key);
  });
  return plain_success();
} catch (const FailedCheck& failed) {
  return failed.outcome;
}

Outcome Evaluator::run_in_runner(const Lease& lease, int64_t result_size,
                                 const std::vector<Build>& builds, const Carrier& carrier,
                                 const KeepWaiting& keep_waiting) try {
  rest();
  require_memory(lease.data_bytes + result_size, "the model");
  ReferenceFile file;
  file.hold(lease.data_bytes + result_size + 1);
  for (int64_t at = 0; at < lease.data_bytes; at += kPlanPieceBytes)
    file.write(at, carrier.fetch(at));

  Runner runner(runner_program_, file);
  RunnerReply reply;
  for (size_t i = 0; i < builds.size(); ++i) {
    const Program& program = lease.entries[i].program;
    const std::optional<Library>& library = builds[i].library;
    if (!library)
      fail("the kernel for '{}' does not compile: {}", to_text(program.workload),
           builds[i].failure.reason);
    reply = runner.call({.step = RunnerRequest::Step::admit,
                         .text = to_json_text(program),
                         .library = library->path},
                        lease.timeout_seconds, keep_waiting);
    if (!reply.outcome.ok()) return reply.outcome;
  }
  DeviceLock lock = DeviceLock::for_device(device_);
  if (!lock.acquire(DeviceLock::Use::timing, keep_waiting, wait_observer_)) throw Recalled();
  cooling_.await(keep_waiting);
  reply = runner.call({.step = RunnerRequest::Step::run_plans,
                       .slot = static_cast<size_t>(lease.data_bytes),
                       .text = lease.plan_run,
                       .device = device_},
                      lease.timeout_seconds, keep_waiting);
  cooling_.watch();
  Outcome outcome = plain_success();
  outcome.conditions = cooling_.conditions();
  lock.release();
  if (!reply.outcome.ok()) return reply.outcome;

  const std::span<const std::byte> times = std::as_bytes(std::span(reply.samples.times_us));
  file.write(lease.data_bytes + result_size,
             {reinterpret_cast<const char*>(times.data()), times.size()});
  const size_t end = result_size + times.size();
  for (size_t at = 0; at < end; at += kPlanPieceBytes) {
    const auto start = static_cast<int64_t>(at);
    carrier.deliver(start,
                    file.read(lease.data_bytes + start, std::min(kPlanPieceBytes, end - at)));
  }
  return outcome;
} catch (const Recalled&) {
  throw;
} catch (const Error& error) {
  return failure(Status::infeasible, error.what());
}

}  // namespace hone
