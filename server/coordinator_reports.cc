// What the coordinator does with a lease's results, and with a lease that brings none.
#include <algorithm>

#include "base/clock.h"
#include "server/coordinator.h"

namespace hone {

Trial Coordinator::trial_of(const Loan& loan, size_t entry, const Outcome& outcome) {
  const Entrant& entrant = loan.entrants[entry];
  return {0,
          loan.job,
          loan.tuning->problem(),
          entrant.program.vendor.empty() ? loan.phase : Phase::vendor,
          entrant.candidate,
          entrant.program_id,
          loan.phase == Phase::search ? loan.tuning->yardstick_id() : "",
          outcome,
          loan.witness,
          loan.toolchain,
          unix_milliseconds()};
}

// A report on a recalled lease is still a finished trial, and is stored like any other.
void Coordinator::accept(Worker& worker, const Report& report, std::vector<size_t>& stored) {
  Loan& loan = *worker.loan;
  if (report.entry >= loan.outcomes.size()) return;
  if (!loan.outcomes[report.entry]) {
    if (loan.phase == Phase::search) accept_trial(loan, report);
    loan.outcomes[report.entry] = report.outcome;
    if (report.outcome.ok()) worker.conditions = report.outcome.conditions;
  }
  if (loan.phase == Phase::search && !loan.tuning->is_probe()) stored.push_back(report.entry);
  if (std::find(loan.outcomes.begin(), loan.outcomes.end(), std::nullopt) != loan.outcomes.end())
    return;
  if (loan.phase == Phase::final) {
    accept_finals(loan);
    for (size_t entry = 0; entry < loan.entrants.size(); ++entry) stored.push_back(entry);
  }
  worker.loan.reset();
}

void Coordinator::accept_trial(Loan& loan, const Report& report) {
  const Trial trial = trial_of(loan, report.entry, report.outcome);
  if (!loan.tuning->is_probe()) {
    store_.add_trial(trial, loan.id, report.entry);
    ++counts_.trials[trial.outcome.status];
  } else if (trial.outcome.ok()) {
    store_.set_probe(trial);
  }
  loan.tuning->record(trial, true);
  const double now = options_.clock();
  if (loan.last_report && trial.phase == Phase::search)
    loan.tuning->budget().note_trial(now - *loan.last_report,
                                     is_checked_quickly(trial.problem.workload));
  loan.last_report = now;
  for (auto& [id, job] : jobs_) {
    for (const auto& [item, other] : job.active()) {
      if (other != loan.tuning && other->problem() == trial.problem) other->record(trial, false);
    }
  }
}

void Coordinator::accept_finals(Loan& loan) {
  std::vector<Trial> trials;
  std::vector<Outcome> outcomes;
  for (size_t entry = 0; entry < loan.entrants.size(); ++entry) {
    outcomes.push_back(*loan.outcomes[entry]);
    trials.push_back(trial_of(loan, entry, outcomes.back()));
  }
  std::vector<Finalist> finalists = choose_finalists(loan.entrants, outcomes);
  for (Finalist& finalist : finalists) {
    // An incumbent that could not be timed keeps its old record.
    if (!finalist.toolchain.empty()) continue;
    finalist.toolchain = loan.toolchain;
    finalist.witness = loan.witness;
  }
  loan.tuning->add_vendor(finalists);
  store_.add_finals(loan.tuning->problem(), trials, finalists);
  for (const Outcome& outcome : outcomes) ++counts_.trials[outcome.status];
  if (options_.bests_changed) options_.bests_changed(loan.tuning->problem().workload);
  loan.tuning->finish(loan.entrants, outcomes);
}

void Coordinator::take_back(Worker& worker, bool lost) {
  if (!worker.loan) return;
  Loan loan = *std::exchange(worker.loan, std::nullopt);
  lost = lost && !loan.unsent;  // What never reached a worker did not take it down.
  counts_.lost_leases += lost ? 1 : 0;
  const Outcome given_up =
      failure(Status::timeout, "several workers in a row fell silent while they held it");
  if (loan.phase == Phase::final) {
    loan.tuning->postpone_finals();
    if (lost && !loan.tuning->forgive_loss(nullptr))
      loan.tuning->finish(loan.entrants, {loan.entrants.size(), given_up});
    return;
  }
  // Entries are measured in order, so the first that is missing is blamed. If compiling another was
  // at fault, that shows when each goes out alone.
  bool suspect = lost;
  for (size_t entry = 0; entry < loan.entrants.size(); ++entry) {
    if (loan.outcomes[entry]) continue;
    const Candidate& candidate = loan.entrants[entry].candidate;
    if (std::exchange(suspect, false) && !loan.tuning->forgive_loss(&candidate)) {
      guarded(loan.job, [&] { accept_trial(loan, {entry, given_up}); });
    } else {
      loan.tuning->give_back(candidate);
    }
  }
  guarded(loan.job, [&] { store_.take_back(loan.id); });
}

}  // namespace hone
