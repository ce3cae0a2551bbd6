#include "server/coordinator/scheduler.h"

#include <cmath>
#include <tuple>

namespace hone {
namespace {

constexpr double kSearchTimingSeconds = 0.02;

// Choosing holds up every other worker, so beyond this share of the time it is done quickly.
constexpr double kMostThinking = 0.25;
constexpr double kThinkingMemorySeconds = 2;

// This is charged for a lease as it goes out, or all free workers would take the same job.
constexpr double kPrepaidSeconds = 0.25;

}  // namespace

std::optional<Lease> Scheduler::lend(const AttachedWorker& worker) {
  FairShare& share = shares_[worker.device];
  const double start = options_.clock();
  thinking_ *= std::exp((thought_until_ - start) / kThinkingMemorySeconds);
  const DueFinals due = waiting_finals(worker.info);
  std::optional<Lease> lease;
  if (due.tuning) jobs_.guarded(due.job, [&] { lease = lend_finals(due, worker.info); });

  std::set<std::tuple<double, int, int64_t>> queue;
  for (const auto& [id, job] : jobs_.all()) {
    // It is left over from a command that died, and must not slow the present one.
    if (options_.is_private && jobs_.is_unwatched(id)) continue;
    queue.emplace(share.tag(id), -job.record().settings.priority, id);
  }
  for (auto next = queue.begin(); !lease && next != queue.end(); ++next) {
    const int64_t id = std::get<int64_t>(*next);
    jobs_.guarded(id, [&] { lease = lend_search(id, worker.info); });
    if (lease) share.choose(id);
    jobs_.advance(id);
  }
  thought_until_ = options_.clock();
  thinking_ += (thought_until_ - start) / kThinkingMemorySeconds;
  if (lease) charge(worker, thought_until_ + kPrepaidSeconds);
  return lease;
}

// Finals go before any search, whichever job it belongs to: they run against a deadline, and
// without them a whole search has given nothing.
Scheduler::DueFinals Scheduler::waiting_finals(const WorkerInfo& worker) const {
  for (const auto& [id, job] : jobs_.all()) {
    for (const auto& [item, tuning] : job.active()) {
      // They replace what is stored, so two jobs' finals for one problem must not overlap.
      if (tuning->stage() == Tuning::Stage::finals_due &&
          can_serve(worker, tuning->problem().target, tuning->problem().workload) &&
          !leases_.in_finals(tuning->problem())) {
        return {id, tuning};
      }
    }
  }
  return {};
}

Lease Scheduler::lend_finals(const DueFinals& due, const WorkerInfo& worker) {
  const double available = jobs_.all().at(due.job).seconds_available(options_.clock());
  Lease lease = leases_.open(
      {0, due.job, due.tuning, Phase::final, due.tuning->begin_finals(store_, available)}, worker);
  lease.timing_seconds = due.tuning->budget().timing_seconds(available);
  return lease;
}

std::optional<Lease> Scheduler::lend_search(int64_t id, const WorkerInfo& worker) {
  Job& job = jobs_.all().at(id);
  const double now = options_.clock();
  const bool quickly = thinking_ > kMostThinking;
  const auto from = [&](const std::shared_ptr<Tuning>& tuning) -> std::optional<Lease> {
    if (!tuning || !can_serve(worker, tuning->problem().target, tuning->problem().workload))
      return std::nullopt;
    // In a large fleet most searches have all their trials out, and this looks at every lease.
    std::set<std::string> busy;
    if (tuning->wants_trials()) busy = leases_.being_measured(tuning->problem());
    std::vector<Entrant> batch =
        tuning->take(worker.parallel_builds, std::move(busy), now, quickly);
    if (batch.empty()) {
      tuning->advance(now);
      if (tuning->stage() != Tuning::Stage::finals_due) return std::nullopt;
      const DueFinals due = waiting_finals(worker);
      return due.tuning == tuning ? std::optional(lend_finals(due, worker)) : std::nullopt;
    }
    Lease lease = leases_.open({0, id, tuning, Phase::search, std::move(batch)}, worker);
    lease.yardstick = tuning->yardstick();
    lease.timing_seconds = kSearchTimingSeconds;
    lease.too_slow = tuning->too_slow();
    return lease;
  };
  for (const std::shared_ptr<Tuning>& probe : job.probes()) {
    if (std::optional<Lease> lease = from(probe)) return lease;
  }
  for (const auto& [item, tuning] : job.active()) {
    if (std::optional<Lease> lease = from(tuning)) return lease;
  }
  return from(job.begin_next(worker, now, quickly));
}

void Scheduler::charge(const AttachedWorker& worker, double until) {
  ActiveLease* active = leases_.held_by(worker.info.id);
  if (active == nullptr || !jobs_.is_running(active->job)) return;
  shares_[worker.device].charge(active->job, jobs_.all().at(active->job).record().settings.priority,
                                until - std::exchange(active->charged_until, until));
}

bool Scheduler::is_wanted(const ActiveLease& active, const WorkerInfo& worker) const {
  if (!jobs_.is_running(active.job)) return false;
  return active.phase == Phase::final ||
         (active.tuning->stage() == Tuning::Stage::searching && !waiting_finals(worker).tuning);
}

void Scheduler::forget(int64_t job) {
  for (auto& [device, share] : shares_) share.forget(job);
}

}  // namespace hone
