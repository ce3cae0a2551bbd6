#include "server/coordinator/leases.h"

#include <algorithm>

#include "base/clock.h"
#include "kernels/runtime/backend.h"
#include "schema/custom/definition.h"

namespace hone {
namespace {

constexpr double kSlowestCopiedBytes =
    1e8;  // In a second, this many go to a GPU and back several times.
constexpr double kSlowestBytesPerSecond = 1e7;  // A custom kernel's work is not known.
constexpr double kRunsInStep = 5;

// A lease expires after so many of its timeouts for each entry, which only a stuck worker takes.
constexpr double kTimeoutsToExpiry = 30;
constexpr double kRestoredLeaseSeconds = 3600;

Trial trial_of(const ActiveLease& active, size_t entry, const Outcome& outcome) {
  const Entrant& entrant = active.entrants[entry];
  return {0,
          active.job,
          active.tuning->problem(),
          entrant.program.vendor.empty() ? active.phase : Phase::vendor,
          entrant.candidate,
          entrant.program_id,
          active.phase == Phase::search ? active.tuning->yardstick_id() : "",
          outcome,
          active.provenance,
          active.toolchain,
          unix_milliseconds()};
}

}  // namespace

double longest_seconds(const Workload& workload, const Target& target) {
  if (workload.custom() == nullptr) {
    return static_cast<double>(workload.op().steps(workload)) /
               backend_of(target.backend).slowest_rate(target) +
           (is_host(target.backend)
                ? 0
                : static_cast<double>(tensor_bytes(workload)) / kSlowestCopiedBytes);
  }
  return static_cast<double>(tensor_bytes(workload)) / kSlowestBytesPerSecond +
         kRunsInStep * static_cast<double>(custom::definition_of(workload).run_seconds);
}

Leases::Leases(Store& store, const CoordinatorOptions& options, RunningJobs& jobs,
               CoordinatorCounts& counts)
    : store_(store),
      options_(options),
      jobs_(jobs),
      counts_(counts),
      // No lease of an earlier server can be mistaken for one of ours.
      last_id_(static_cast<uint64_t>(unix_milliseconds()) << 16) {}

ActiveLease* Leases::held_by(const std::string& worker) {
  const auto found = held_.find(worker);
  return found == held_.end() ? nullptr : &found->second;
}

Lease Leases::open(ActiveLease active, const WorkerInfo& worker) {
  const Problem& problem = active.tuning->problem();
  Lease lease{active.id = ++last_id_, problem.target, problem.cache, active.phase};
  for (Entrant& entrant : active.entrants) {
    if (entrant.program_id.empty()) entrant.program_id = entrant.program.id();
    lease.entries.push_back({entrant.program, entrant.max_error});
  }
  lease.timeout_seconds =
      options_.timeout_seconds + longest_seconds(problem.workload, problem.target);
  active.outcomes.resize(active.entrants.size());
  active.provenance = {worker.name, worker.token};
  active.charged_until = options_.clock();
  active.expiry = options_.clock() + kTimeoutsToExpiry * lease.timeout_seconds *
                                         static_cast<double>(active.entrants.size() + 1);
  held_[worker.id] = std::move(active);
  ++counts_.leases;
  return lease;
}

bool Leases::in_finals(const Problem& problem) const {
  return std::ranges::any_of(held_, [&](const auto& entry) {
    return entry.second.phase == Phase::final && entry.second.tuning->problem() == problem;
  });
}

std::set<std::string> Leases::being_measured(const Problem& problem) const {
  std::set<std::string> programs;
  for (const auto& [worker, active] : held_) {
    if (active.phase != Phase::search || active.tuning->problem() != problem) continue;
    for (size_t entry = 0; entry < active.entrants.size(); ++entry) {
      if (!active.outcomes[entry]) programs.insert(active.entrants[entry].program_id);
    }
  }
  return programs;
}

void Leases::store(const std::string& worker) {
  const ActiveLease& active = held_.at(worker);
  // A private server's worker ends with it.
  if (active.phase != Phase::search || active.tuning->is_probe() || options_.is_private) return;
  std::vector<LentEntry> entries;
  entries.reserve(active.entrants.size());
  for (const Entrant& entrant : active.entrants) {
    entries.push_back({active.id, entries.size(), worker, active.job, active.tuning->item(),
                       entrant.candidate, entrant.program_id, active.provenance, active.toolchain});
  }
  store_.leases.add(entries);
}

void Leases::restore(Roster& roster) {
  if (options_.is_private) return;
  const double now = options_.clock();
  std::set<uint64_t> unusable;
  const auto restore_entry = [&](const LentEntry& lent) {
    roster.workers()[lent.worker].last_seen = now;
    const std::shared_ptr<Tuning> tuning =
        jobs_.is_running(lent.job) ? jobs_.all().at(lent.job).resume(lent.item, now) : nullptr;
    if (!tuning) return false;
    ActiveLease& active =
        held_
            .try_emplace(lent.worker, ActiveLease{.id = lent.lease,
                                                  .job = lent.job,
                                                  .tuning = tuning,
                                                  .toolchain = lent.toolchain,
                                                  .provenance = lent.provenance,
                                                  .charged_until = now,
                                                  .expiry = now + kRestoredLeaseSeconds})
            .first->second;
    if (active.id != lent.lease) return false;
    std::optional<Entrant> entrant = tuning->take_again(lent.candidate, lent.program_id);
    if (!entrant) return false;
    // The entries between have their trials already.
    active.entrants.resize(lent.entry);
    active.outcomes.resize(lent.entry, Outcome());
    active.entrants.push_back(std::move(*entrant));
    active.outcomes.emplace_back();
    return true;
  };
  for (const LentEntry& lent : store_.leases.list()) {
    jobs_.guarded(lent.job, [&] {
      if (!restore_entry(lent)) unusable.insert(lent.lease);
    });
  }
  for (const auto& [id, worker] : roster.workers()) {
    if (held_.contains(id) && unusable.contains(held_.at(id).id)) take_back(id, false);
  }
  for (const uint64_t lease : unusable) store_.leases.remove(lease);
}

// A report on a recalled lease is still a finished trial, and is stored like any other.
void Leases::accept(AttachedWorker& worker, const Report& report, std::vector<size_t>& stored) {
  ActiveLease& active = held_.at(worker.info.id);
  if (report.entry >= active.outcomes.size()) return;
  if (!active.outcomes[report.entry]) {
    if (active.phase == Phase::search) accept_trial(active, report);
    active.outcomes[report.entry] = report.outcome;
    if (report.outcome.ok()) worker.conditions = report.outcome.conditions;
  }
  if (active.phase == Phase::search && !active.tuning->is_probe()) stored.push_back(report.entry);
  if (std::find(active.outcomes.begin(), active.outcomes.end(), std::nullopt) !=
      active.outcomes.end())
    return;
  if (active.phase == Phase::final) {
    accept_finals(active);
    for (size_t entry = 0; entry < active.entrants.size(); ++entry) stored.push_back(entry);
  }
  held_.erase(worker.info.id);
}

void Leases::accept_trial(ActiveLease& active, const Report& report) {
  const Trial trial = trial_of(active, report.entry, report.outcome);
  if (!active.tuning->is_probe()) {
    store_.trials.add(trial, active.id, report.entry);
    ++counts_.trials[trial.outcome.status];
  } else if (trial.outcome.ok()) {
    store_.trials.set_probe(trial);
  }
  active.tuning->record(trial, true);
  const double now = options_.clock();
  if (active.last_report && trial.phase == Phase::search)
    active.tuning->budget().note_trial(now - *active.last_report,
                                       is_checked_quickly(trial.problem.workload));
  active.last_report = now;
  for (auto& [id, job] : jobs_.all()) {
    for (const auto& [item, other] : job.active()) {
      if (other != active.tuning && other->problem() == trial.problem) other->record(trial, false);
    }
  }
}

void Leases::accept_finals(ActiveLease& active) {
  std::vector<Trial> trials;
  std::vector<Outcome> outcomes;
  for (size_t entry = 0; entry < active.entrants.size(); ++entry) {
    outcomes.push_back(*active.outcomes[entry]);
    trials.push_back(trial_of(active, entry, outcomes.back()));
  }
  std::vector<Finalist> finalists = choose_finalists(active.entrants, outcomes);
  for (Finalist& finalist : finalists) {
    // An incumbent that could not be timed keeps its old record.
    if (!finalist.toolchain.empty()) continue;
    finalist.toolchain = active.toolchain;
    finalist.provenance = active.provenance;
  }
  active.tuning->add_vendor(finalists);
  add_latecomers(store_.finals.finalists(active.tuning->problem()), active.entrants, finalists);
  store_.finals.add(active.tuning->problem(), trials, finalists);
  for (const Outcome& outcome : outcomes) ++counts_.trials[outcome.status];
  if (options_.bests_changed) options_.bests_changed(active.tuning->problem().workload);
  active.tuning->finish(active.entrants, outcomes);
}

void Leases::take_back(const std::string& worker, bool lost) {
  if (!held_.contains(worker)) return;
  ActiveLease active = std::move(held_.extract(worker).mapped());
  lost = lost && !active.unsent;  // What never reached a worker did not take it down.
  counts_.lost_leases += lost ? 1 : 0;
  const Outcome given_up =
      failure(Status::timeout, "several workers in a row fell silent while they held it");
  if (active.phase == Phase::final) {
    active.tuning->postpone_finals();
    if (lost && !active.tuning->forgive_loss(nullptr))
      active.tuning->finish(active.entrants, {active.entrants.size(), given_up});
    return;
  }
  // Entries are measured in order, so the first that is missing is blamed. If compiling another was
  // at fault, that shows when each goes out alone.
  bool suspect = lost;
  for (size_t entry = 0; entry < active.entrants.size(); ++entry) {
    if (active.outcomes[entry]) continue;
    const Candidate& candidate = active.entrants[entry].candidate;
    if (std::exchange(suspect, false) && !active.tuning->forgive_loss(&candidate)) {
      jobs_.guarded(active.job, [&] { accept_trial(active, {entry, given_up}); });
    } else {
      active.tuning->give_back(candidate);
    }
  }
  jobs_.guarded(active.job, [&] { store_.leases.remove(active.id); });
}

}  // namespace hone
