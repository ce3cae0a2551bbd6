#include "server/coordinator/plan_runs.h"

#include <algorithm>

#include "base/clock.h"
#include "server/jobs/job.h"

namespace hone {
namespace {

// No job's lease has this bit in its id.
constexpr uint64_t kMarkOfARun = uint64_t{1} << 63;
// Their binaries must fit one request.
constexpr size_t kBuildsInALease = 16;
// A model that takes its workers down gets no more of them.
constexpr int kMostLostRuns = 2;

bool can_run(const WorkerInfo& worker, const Lease& lease) {
  return std::ranges::all_of(lease.entries, [&](const LeaseEntry& entry) {
    return can_serve(worker, lease.target, entry.program.workload);
  });
}

}  // namespace

bool PlanRuns::Run::is_done() const {
  return std::ranges::all_of(outcomes, [](const auto& each) { return each.has_value(); });
}

bool PlanRuns::Run::is_built() const { return lease.binaries.size() == lease.entries.size(); }

PlanRuns::PlanRuns(const Roster& roster)
    : roster_(roster), last_id_(kMarkOfARun | static_cast<uint64_t>(unix_milliseconds()) << 16) {}

uint64_t PlanRuns::open(Lease lease, std::string data, size_t outcomes) {
  lease.id = ++last_id_;
  lease.data_bytes = std::ssize(data);
  runs_[last_id_] = {std::move(lease), std::move(data),
                     std::vector<std::optional<Outcome>>(outcomes)};
  return last_id_;
}

bool PlanRuns::has_worker(const Lease& lease) const {
  return std::ranges::any_of(roster_.available(),
                             [&](const WorkerInfo& worker) { return can_run(worker, lease); });
}

std::optional<PlanResult> PlanRuns::take_result(uint64_t id) {
  Run& run = runs_.at(id);
  if (run.is_done()) {
    PlanResult result{.data = std::move(run.result)};
    for (const std::optional<Outcome>& outcome : run.outcomes)
      result.outcomes.push_back(outcome.value());
    return result;
  }
  const std::string target = run.lease.target.name();
  if (run.losses >= kMostLostRuns)
    fail("{} workers of {} were lost while they had this model", run.losses, target);
  if (has_worker(run.lease)) return std::nullopt;
  const std::string obstacle = roster_.obstacle(TargetChoice{target});
  fail("no worker that has {} and the memory for this model is attached{}", target,
       obstacle.empty() ? "; `hone workers` lists those that are" : ": " + obstacle);
}

bool PlanRuns::waits_for_binaries(const Run& run, const WorkerInfo& worker) const {
  return worker.compiling != Compiling::here && !run.is_built() && roster_.has_builder(worker);
}

Lease PlanRuns::lend_builds(Run& run) {
  Lease builds{.id = run.lease.id, .target = run.lease.target, .build_only = true};
  for (size_t i = run.lease.binaries.size();
       i < run.lease.entries.size() && builds.entries.size() < kBuildsInALease; ++i)
    run.building.push_back(builds.entries.emplace_back(run.lease.entries[i]).program.id());
  return builds;
}

std::optional<Lease> PlanRuns::lend(const WorkerInfo& worker) {
  for (auto& [id, entry] : runs_) {
    Run& run = entry;
    if (!run.holder.empty() || run.is_done()) continue;
    const bool measures = can_run(worker, run.lease) && !waits_for_binaries(run, worker);
    const auto needs_it = [&](const WorkerInfo& other) {
      return builds_for(worker, other, {}) && waits_for_binaries(run, other) &&
             can_run(other, run.lease);
    };
    if (!measures && std::ranges::none_of(roster_.available(), needs_it)) continue;
    run.holder = worker.id;
    return measures ? run.lease : lend_builds(run);
  }
  return std::nullopt;
}

// A request may be a repeat of the last.
void PlanRuns::exchange_piece(Run& run, const SyncRequest& request, SyncReply& reply) {
  const int64_t at = request.piece_at.value();
  const std::string& whole = request.result_piece.empty() ? run.data : run.result;
  if (at < 0 || at > std::min(std::ssize(whole), kMostPlanRunBytes))
    reject("a run has no piece at {}", at);
  if (request.result_piece.empty()) {
    reply.data_piece = run.data.substr(at, kPlanPieceBytes);
  } else {
    run.result.replace(at, std::string::npos, request.result_piece);
  }
}

bool PlanRuns::answer(const SyncRequest& request, SyncReply& reply) {
  const auto found = runs_.find(request.lease);
  if (found == runs_.end() || found->second.holder != request.worker.id) return false;
  Run& run = found->second;
  if (!run.building.empty() && !request.binaries.empty()) {
    for (const std::string& id : std::exchange(run.building, {})) {
      run.lease.binaries[id] =
          request.binaries.contains(id)
              ? request.binaries.at(id)
              : Binary{.failure = failure(Status::compile_error, "its builder left it out")};
    }
    run.holder.clear();
  } else if (run.building.empty()) {
    if (request.piece_at) exchange_piece(run, request, reply);
    for (const auto& [entry, outcome] : request.reports) {
      if (entry < run.outcomes.size()) run.outcomes[entry] = outcome;
    }
  }
  reply.keep_lease = !run.holder.empty() && !run.is_done();
  return true;
}

void PlanRuns::release(const std::string& worker) {
  for (auto& [id, run] : runs_) {
    if (run.holder != worker || run.is_done()) continue;
    run.holder.clear();
    run.building.clear();
    run.result.clear();
    ++run.losses;
  }
}

}  // namespace hone
