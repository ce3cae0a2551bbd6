#include "server/coordinator/coordinator.h"

#include <algorithm>

#include "base/log.h"

namespace hone {
namespace {

// A worker that holds a lease calls several times a second.
constexpr double kLiveSeconds = 2;

}  // namespace

Coordinator::Coordinator(Store& store, CoordinatorOptions options)
    : store_(store),
      options_(std::move(options)),
      jobs_(store_, options_, roster_,
            [this](int64_t job) {
              ++counts_.ended_jobs;
              scheduler_.forget(job);
            }),
      leases_(store_, options_, jobs_, counts_),
      scheduler_(store_, options_, jobs_, leases_),
      builds_(roster_, leases_) {
  jobs_.resume();
  leases_.restore(roster_);
}

std::vector<WorkerStatus> Coordinator::workers() const {
  std::vector<WorkerStatus> statuses;
  for (const auto& [id, worker] : roster_.workers()) {
    if (worker.info.id.empty()) continue;
    statuses.push_back({worker.info, leases_.all().contains(id) ? leases_.all().at(id).job : 0,
                        worker.conditions});
  }
  return statuses;
}

void Coordinator::note_roster_change() {
  const size_t before = roster_.available().size();
  roster_.refresh();
  ++counts_.roster_changes;
  for (auto& [id, job] : jobs_.all()) {
    if (roster_.available().size() < before) job.await_return(options_.clock());
  }
  jobs_.place_all();
  jobs_.advance_all();
}

// This comes before the call is noted. A request may be a repeat, so the wait counts only since the
// last one.
void Coordinator::refund_wait(const SyncRequest& request) {
  const std::string& id = request.worker.id;
  if (!is_attached(id)) return;
  AttachedWorker& worker = roster_.workers().at(id);
  worker.waiting_for = request.lease != 0 ? request.waiting_for : "";
  if (request.lease == 0 || !(request.waited_seconds > 0)) return;
  const double seconds = std::min(request.waited_seconds, options_.clock() - worker.last_seen);
  // A builder's wait is that of the worker that it builds for.
  const bool builds = builds_.lease_of(id) != 0;
  const AttachedWorker* delayed = builds ? builds_.measurer_for(id) : &worker;
  if (delayed == nullptr) return;
  for (auto& [number, job] : jobs_.all())
    job.refund_wait(delayed->info, roster_.available(), seconds);
  ActiveLease* active = leases_.held_by(builds ? delayed->info.id : id);
  if (active == nullptr) return;
  active->expiry += seconds;
  if (active->last_report) *active->last_report += seconds;
}

SyncReply Coordinator::sync(const SyncRequest& request) {
  const std::string& id = request.worker.id;
  refund_wait(request);
  if (roster_.note_call(request.worker, options_.clock(), options_.most_workers))
    note_roster_change();
  AttachedWorker& worker = roster_.workers().at(id);
  scheduler_.charge(worker, options_.clock());
  const int64_t job = leases_.held_by(id) != nullptr ? leases_.held_by(id)->job : 0;
  // A lease that is held back for its binaries has not reached the worker.
  const auto sent_lease = [&] {
    const ActiveLease* active = leases_.held_by(id);
    return active != nullptr && !active->unsent ? active : nullptr;
  };
  const auto holds_it = [&] {
    return sent_lease() != nullptr && sent_lease()->id == request.lease;
  };

  SyncReply reply;
  for (const Report& report : request.reports) {
    if (holds_it()) jobs_.guarded(job, [&] { leases_.accept(worker, report, reply.stored); });
  }
  if (request.lease != builds_.lease_of(id)) builds_.release(id);
  if (!request.binaries.empty()) builds_.accept(worker.info, request.binaries);
  if (request.leaving || (request.lease == 0 && sent_lease() != nullptr))
    leases_.take_back(id, false);
  if (request.leaving || request.lease == 0) plan_runs_.release(id);
  if (request.leaving) {
    log_event("worker_left", "worker {worker} left", {{"worker", worker.info.name}});
    builds_.release(id);
    roster_.workers().erase(id);
    note_roster_change();
    return reply;
  }

  jobs_.advance(job);
  if (plan_runs_.answer(request, reply)) return reply;
  if (builds_.lease_of(id) != 0) {
    reply.keep_lease = builds_.measurer_for(id) != nullptr;
  } else if (request.lease != 0) {
    reply.keep_lease = holds_it() && scheduler_.is_wanted(*sent_lease(), worker.info);
  } else if (!jobs_.is_draining()) {
    reply.lease = next_lease(worker);
  }
  return reply;
}

std::optional<Lease> Coordinator::next_lease(const AttachedWorker& worker) {
  const WorkerInfo& info = worker.info;
  const bool can_work = roster_.obstacle(info).empty();
  if (const ActiveLease* held = leases_.held_by(info.id);
      held != nullptr && !(can_work && scheduler_.is_wanted(*held, info)))
    leases_.take_back(info.id, false);
  if (!can_work) return std::nullopt;
  if (leases_.held_by(info.id) == nullptr) {
    // Builds go first, since they keep another machine waiting.
    if (std::optional<Lease> builds = builds_.lend(info)) return builds;
    if (std::optional<Lease> run = plan_runs_.lend(info)) return run;
    std::optional<Lease> lease = scheduler_.lend(worker);
    if (!lease) return std::nullopt;
    leases_.held_by(info.id)->unsent = std::move(lease);
  }

  ActiveLease& active = *leases_.held_by(info.id);
  const Binaries& binaries = active.unsent->binaries;
  if (binaries.empty() && info.compiling != Compiling::here &&
      roster_.has_builder(info, active.tuning->problem().workload))
    return std::nullopt;
  active.toolchain = binaries.empty() ? info.toolchain : binaries.begin()->second.toolchain;
  jobs_.guarded(active.job, [&] { leases_.store(info.id); });
  return std::exchange(active.unsent, std::nullopt);
}

void Coordinator::tick() {
  const double now = options_.clock();
  Roster::Workers& workers = roster_.workers();
  const size_t before = workers.size();
  for (auto entry = workers.begin(); entry != workers.end();) {
    const auto& [id, worker] = *entry;
    const bool has_called = !worker.info.id.empty();
    const bool is_silent = now - worker.last_seen >= options_.silence_seconds;
    if (is_silent && has_called)
      log_event("worker_lost", "worker {worker} fell silent", {{"worker", worker.info.name}});
    const ActiveLease* active = leases_.held_by(id);
    if (is_silent || (active != nullptr && now > active->expiry)) leases_.take_back(id, has_called);
    if (is_silent) builds_.lose(id);
    if (is_silent) plan_runs_.release(id);
    entry = is_silent ? workers.erase(entry) : std::next(entry);
  }
  if (workers.size() != before) note_roster_change();
  jobs_.tick();
}

void Coordinator::lose_workers() {
  for (auto& [id, worker] : roster_.workers()) worker.last_seen = -HUGE_VAL;
  tick();
}

bool Coordinator::drain() {
  jobs_.drain();
  return std::ranges::none_of(leases_.all(), [&](const auto& entry) {
    const AttachedWorker& worker = roster_.workers().at(entry.first);
    return !entry.second.unsent && !worker.info.id.empty() &&
           options_.clock() < worker.last_seen + kLiveSeconds;
  });
}

Tally Coordinator::strike(const Suspect& suspect) {
  const Tally struck = hone::strike(store_, suspect);
  for (const auto& [id, worker] : roster_.workers()) leases_.take_back(id, false);
  jobs_.reload_all();
  return struck;
}

}  // namespace hone
