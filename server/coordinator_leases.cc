// The coordinator's leases: what to lend to whom, and what to do with what comes back.
#include <algorithm>

#include "base/clock.h"
#include "server/coordinator.h"

namespace hone {
namespace {

constexpr double kSearchTimingSeconds = 0.02;

// Even a poor config on a slow board does better than this.
constexpr double kSlowestMacsPerSecond = 1e8;

}  // namespace

std::optional<Lease> Coordinator::lend(Worker& worker) {
  const JobsTuning due = waiting_finals(worker.info);
  std::optional<Lease> lease;
  if (due.tuning) guarded(due.job, [&] { lease = lend_finals(due, worker); });

  std::vector<int64_t> turns;
  for (const auto& entry : jobs_) turns.push_back(entry.first);
  std::rotate(turns.begin(), std::upper_bound(turns.begin(), turns.end(), last_served_),
              turns.end());
  for (auto id = turns.begin(); !lease && id != turns.end(); ++id) {
    guarded(*id, [&] { lease = lend_search(*id, worker); });
    if (lease) last_served_ = *id;
  }
  advance_jobs();
  return lease;
}

// Finals go before any search, whichever job it belongs to: they run against a deadline, and
// without them a whole search has given nothing.
Coordinator::JobsTuning Coordinator::waiting_finals(const WorkerInfo& worker) const {
  for (const auto& [id, job] : jobs_) {
    for (const auto& [item, tuning] : job.active()) {
      // They replace what is stored, so two jobs' finals for one problem must not overlap.
      if (tuning->stage() == Tuning::Stage::finals_due &&
          can_serve(worker, tuning->problem().target, tuning->problem().workload) &&
          !in_finals(tuning->problem())) {
        return {id, tuning};
      }
    }
  }
  return {};
}

Lease Coordinator::lend_finals(const JobsTuning& due, Worker& worker) {
  const double available = jobs_.at(due.job).seconds_available(options_.clock());
  Lease lease = open_loan(
      {0, due.job, due.tuning, Phase::final, due.tuning->begin_finals(store_, available)}, worker);
  lease.timing_seconds = due.tuning->budget().timing_seconds(available);
  return lease;
}

std::optional<Lease> Coordinator::lend_search(int64_t id, Worker& worker) {
  Job& job = jobs_.at(id);
  const double now = options_.clock();
  const auto from = [&](const std::shared_ptr<Tuning>& tuning) -> std::optional<Lease> {
    if (!tuning || !can_serve(worker.info, tuning->problem().target, tuning->problem().workload))
      return std::nullopt;
    std::vector<Entrant> batch =
        tuning->take(worker.info.parallel_builds, being_measured(tuning->problem()), now);
    if (batch.empty()) {
      tuning->advance(now);
      const JobsTuning due = waiting_finals(worker.info);
      return due.tuning == tuning ? std::optional(lend_finals(due, worker)) : std::nullopt;
    }
    Lease lease =
        open_loan({0, id, tuning, Phase::search, std::move(batch), tuning->yardstick_id()}, worker);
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
  return from(job.begin_next(worker.info, now));
}

Lease Coordinator::open_loan(Loan loan, Worker& worker) {
  const Problem& problem = loan.tuning->problem();
  Lease lease{loan.id = ++last_lease_, problem.target, problem.cache, loan.phase};
  for (const Entrant& entrant : loan.entrants) {
    lease.entries.push_back({entrant.program, entrant.max_error});
  }
  lease.timeout_seconds = options_.timeout_seconds +
                          static_cast<double>(problem.workload.macs()) / kSlowestMacsPerSecond;
  loan.outcomes.resize(loan.entrants.size());
  worker.loan = std::move(loan);
  return lease;
}

bool Coordinator::in_finals(const Problem& problem) const {
  return std::any_of(workers_.begin(), workers_.end(), [&](const auto& entry) {
    const std::optional<Loan>& loan = entry.second.loan;
    return loan && loan->phase == Phase::final && loan->tuning->problem() == problem;
  });
}

std::set<std::string> Coordinator::being_measured(const Problem& problem) const {
  std::set<std::string> programs;
  for (const auto& [id, worker] : workers_) {
    const std::optional<Loan>& loan = worker.loan;
    if (!loan || loan->phase != Phase::search || loan->tuning->problem() != problem) continue;
    for (size_t entry = 0; entry < loan->entrants.size(); ++entry) {
      if (!loan->outcomes[entry]) programs.insert(loan->entrants[entry].program.id());
    }
  }
  return programs;
}

bool Coordinator::is_wanted(const Worker& worker) const {
  const Loan& loan = *worker.loan;
  if (!is_running(loan.job)) return false;
  return loan.phase == Phase::final ||
         (loan.tuning->stage() == Tuning::Stage::searching && !waiting_finals(worker.info).tuning);
}

// A report on a recalled lease is still a finished trial, and is stored like any other.
void Coordinator::accept(Worker& worker, const Report& report) {
  Loan& loan = *worker.loan;
  if (report.entry >= loan.outcomes.size() || loan.outcomes[report.entry]) return;
  loan.outcomes[report.entry] = report.outcome;
  const Problem& problem = loan.tuning->problem();
  const auto trial_of = [&](size_t entry) {
    return Trial{0,
                 loan.job,
                 problem,
                 loan.entrants[entry].program.vendor.empty() ? loan.phase : Phase::vendor,
                 loan.entrants[entry].candidate,
                 loan.entrants[entry].program.id(),
                 loan.yardstick_id,
                 *loan.outcomes[entry],
                 worker.info.name,
                 loan.toolchain,
                 unix_milliseconds()};
  };

  if (loan.phase == Phase::search) {
    const Trial trial = trial_of(report.entry);
    if (!loan.tuning->is_probe()) store_.add_trial(trial);
    loan.tuning->record(trial, true);
    const double now = options_.clock();
    if (loan.last_report && trial.phase == Phase::search)
      loan.tuning->budget().note_trial(now - *loan.last_report);
    loan.last_report = now;
    for (auto& [id, job] : jobs_) {
      for (const auto& [item, other] : job.active()) {
        if (other != loan.tuning && other->problem() == problem) other->record(trial, false);
      }
    }
  }
  if (std::find(loan.outcomes.begin(), loan.outcomes.end(), std::nullopt) != loan.outcomes.end())
    return;
  if (loan.phase == Phase::final) {
    std::vector<Trial> trials;
    std::vector<Outcome> outcomes;
    for (size_t entry = 0; entry < loan.entrants.size(); ++entry) {
      outcomes.push_back(trials.emplace_back(trial_of(entry)).outcome);
    }
    std::vector<Finalist> finalists = choose_finalists(loan.entrants, outcomes);
    for (Finalist& finalist : finalists) {
      // An incumbent that could not be timed keeps its old record.
      if (finalist.toolchain.empty()) finalist.toolchain = loan.toolchain;
    }
    loan.tuning->add_vendor(finalists);
    store_.add_finals(problem, trials, finalists);
    loan.tuning->finish(loan.entrants, outcomes);
  }
  worker.loan.reset();
}

void Coordinator::take_back(Worker& worker, bool lost) {
  if (!worker.loan) return;
  const Loan loan = *worker.loan;
  lost = lost && !loan.unsent;  // What never reached a worker did not take it down.
  const std::string reason = "several workers in a row fell silent while they held it";
  if (loan.phase == Phase::final) {
    loan.tuning->postpone_finals();
    if (lost && !loan.tuning->forgive_loss(nullptr)) {
      loan.tuning->finish(loan.entrants, {loan.entrants.size(), failure(Status::timeout, reason)});
    }
  } else {
    // Entries are measured in order, so only the first that is missing can be to blame.
    bool suspect = lost;
    for (size_t entry = 0; entry < loan.entrants.size(); ++entry) {
      if (loan.outcomes[entry]) continue;
      const Candidate& candidate = loan.entrants[entry].candidate;
      if (std::exchange(suspect, false) && !loan.tuning->forgive_loss(&candidate)) {
        guarded(loan.job, [&] { accept(worker, {entry, failure(Status::timeout, reason)}); });
      } else {
        loan.tuning->give_back(candidate);
      }
    }
  }
  worker.loan.reset();
}

}  // namespace hone
