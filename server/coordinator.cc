// The coordinator's workers: who is attached, and what each call of theirs brings about.
#include "server/coordinator.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"

namespace hone {
namespace {

// A worker that holds a lease calls several times a second.
constexpr double kLiveSeconds = 2;

}  // namespace

Coordinator::Coordinator(Store& store, CoordinatorOptions options)
    : store_(store),
      options_(std::move(options)),
      // No lease of an earlier server can be mistaken for one of ours.
      last_lease_(static_cast<uint64_t>(unix_milliseconds()) << 16) {
  resume_jobs();
  restore_loans();
}

std::string Coordinator::hindrance(const WorkerInfo& worker) const {
  if (!worker.fault.empty() || worker.compiling != Compiling::elsewhere || has_builder(worker))
    return worker.fault;
  return fmt::format(
      "it does not compile, and no worker builds for {0}; start one where {0}-linux-gnu-g++ is",
      name(worker.architecture));
}

void Coordinator::update_roster() {
  const size_t before = roster_.size();
  roster_.clear();
  offers_.clear();
  std::set<std::tuple<std::string, std::string, std::string, int, bool, Backend>> seen;
  for (const auto& [id, worker] : workers_) {
    if (worker.info.id.empty() || !hindrance(worker.info).empty()) continue;
    roster_.push_back(worker.info);
    for (const Target& target : worker.info.targets) {
      if (seen.emplace(target.model, target.core, target.isa, target.threads, target.emulated,
                       target.backend)
              .second)
        offers_.push_back(target);
    }
  }
  ++counts_.roster_changes;
  for (auto& [id, job] : jobs_) {
    if (roster_.size() < before) job.await_return(options_.clock());
  }
  place_jobs();
  advance_jobs();
}

std::vector<WorkerStatus> Coordinator::workers() const {
  std::vector<WorkerStatus> statuses;
  for (const auto& [id, worker] : workers_) {
    if (worker.info.id.empty()) continue;
    statuses.push_back({worker.info, worker.loan ? worker.loan->job : 0, worker.conditions});
  }
  return statuses;
}

Coordinator::Worker& Coordinator::greet(const WorkerInfo& info) {
  if (workers_.size() >= options_.most_workers && !is_attached(info.id))
    fail(ErrorKind::exhausted, "the server has its limit of {} workers", options_.most_workers);
  Worker& worker = workers_[info.id];
  worker.last_seen = options_.clock();
  if (worker.info == info) return worker;
  if (worker.info.id.empty()) {
    log_event("worker_attached", "worker {worker} attached: {targets}",
              {{"worker", info.name}, {"targets", describe(info.targets)}, {"token", info.token}});
  }
  worker.info = info;
  worker.share = &shares_[info.targets.empty() ? "" : info.targets[0].with_threads(1).name()];
  update_roster();
  return worker;
}

// Call it before `greet`. A request may be a repeat, so the wait counts only since the last one.
void Coordinator::refund_wait(const SyncRequest& request) {
  if (!is_attached(request.worker.id)) return;
  Worker& worker = workers_.at(request.worker.id);
  worker.waiting_for = request.lease != 0 ? request.waiting_for : "";
  if (request.lease == 0 || !(request.waited_seconds > 0)) return;
  const double seconds = std::min(request.waited_seconds, options_.clock() - worker.last_seen);
  // A builder's wait is that of the worker that it builds for.
  Worker* delayed = worker.building != 0 ? waiting_for(worker.building) : &worker;
  if (delayed == nullptr) return;
  for (auto& [id, job] : jobs_) job.refund_wait(delayed->info, roster_, seconds);
  if (!delayed->loan) return;
  Loan& loan = *delayed->loan;
  loan.expiry += seconds;
  if (loan.last_report) *loan.last_report += seconds;
}

SyncReply Coordinator::sync(const SyncRequest& request) {
  refund_wait(request);
  Worker& worker = greet(request.worker);
  charge(worker, options_.clock());
  const int64_t job = worker.loan ? worker.loan->job : 0;
  const auto holds_it = [&] {
    return worker.loan && worker.loan->id == request.lease && !worker.loan->unsent;
  };
  SyncReply reply;
  for (const Report& report : request.reports) {
    if (holds_it()) guarded(job, [&] { accept(worker, report, reply.stored); });
  }
  if (request.lease != worker.building) worker.building = 0;
  if (!request.binaries.empty()) accept_builds(worker, request.binaries);
  if (request.leaving || (request.lease == 0 && worker.loan && !worker.loan->unsent))
    take_back(worker, false);
  if (request.leaving) {
    log_event("worker_left", "worker {worker} left", {{"worker", worker.info.name}});
    workers_.erase(request.worker.id);
    update_roster();
    return reply;
  }
  advance(job);
  if (worker.building != 0) {
    reply.keep_lease = waiting_for(worker.building) != nullptr;
  } else if (request.lease != 0) {
    reply.keep_lease = holds_it() && is_wanted(worker);
  } else if (!draining_since_) {
    reply.lease = next_lease(worker);
  }
  return reply;
}

void Coordinator::tick() {
  const double now = options_.clock();
  const size_t before = workers_.size();
  for (auto entry = workers_.begin(); entry != workers_.end();) {
    Worker& worker = entry->second;
    const bool has_called = !worker.info.id.empty();
    const bool is_silent = now - worker.last_seen >= options_.silence_seconds;
    if (is_silent && has_called)
      log_event("worker_lost", "worker {worker} fell silent", {{"worker", worker.info.name}});
    if (is_silent || (worker.loan && now > worker.loan->expiry)) take_back(worker, has_called);
    if (is_silent) lose_builds(worker);
    entry = is_silent ? workers_.erase(entry) : std::next(entry);
  }
  if (workers_.size() != before) update_roster();
  cancel_abandoned();
  advance_jobs();
  save_clocks();
}

void Coordinator::lose_workers() {
  for (auto& [id, worker] : workers_) worker.last_seen = -HUGE_VAL;
  tick();
}

bool Coordinator::drain() {
  if (!draining_since_) draining_since_ = options_.clock();
  return std::ranges::none_of(workers_, [&](const auto& entry) {
    const Worker& worker = entry.second;
    return worker.loan && !worker.loan->unsent && !worker.info.id.empty() &&
           options_.clock() < worker.last_seen + kLiveSeconds;
  });
}

Tally Coordinator::strike(const Suspect& suspect) {
  const Tally struck = store_.strike(suspect);
  for (auto& [id, worker] : workers_) take_back(worker, false);
  advance_jobs();
  for (auto& entry : jobs_) {
    Job& job = entry.second;
    if (job.is_placed() && !job.ended() && !job.is_cancelled())
      guarded(entry.first, [&] { reload(job); });
  }
  return struck;
}

}  // namespace hone
