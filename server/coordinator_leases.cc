// The coordinator's leases: what to lend to whom, and how loans outlast a restart.
#include <algorithm>

#include "schema/custom/definition.h"
#include "server/coordinator.h"

namespace hone {
namespace {

constexpr double kSearchTimingSeconds = 0.02;

// Even a poor config on a slow board does better than this.
constexpr double kSlowestMacsPerSecond = 1e8;
constexpr double kSlowestBytesPerSecond = 1e7;  // Of a custom kernel, whose work is not known.
constexpr double kRunsInStep = 5;

// Choosing holds up every other worker, so beyond this share of the time it is done quickly.
constexpr double kMostThinking = 0.25;
constexpr double kThinkingMemorySeconds = 2;

// Charged for a lease as it goes out, or all free workers would turn to the same job.
constexpr double kPrepaidSeconds = 0.25;

// A loan expires after so many of its timeouts for each entry, which only a stuck worker takes.
constexpr double kTimeoutsToExpiry = 30;
constexpr double kRestoredLoanSeconds = 3600;

double longest_seconds(const Workload& workload) {
  if (workload.custom() == nullptr)
    return static_cast<double>(workload.macs()) / kSlowestMacsPerSecond;
  return static_cast<double>(tensor_bytes(workload)) / kSlowestBytesPerSecond +
         kRunsInStep * static_cast<double>(custom::definition_of(workload).run_seconds);
}

}  // namespace

std::optional<Lease> Coordinator::lend(Worker& worker) {
  const double start = options_.clock();
  thinking_ *= std::exp((thought_until_ - start) / kThinkingMemorySeconds);
  const JobsTuning due = waiting_finals(worker.info);
  std::optional<Lease> lease;
  if (due.tuning) guarded(due.job, [&] { lease = lend_finals(due, worker); });

  std::set<std::tuple<double, int, int64_t>> turns;
  for (const auto& [id, job] : jobs_) {
    // It is left over from a command that died, and must not slow the present one.
    if (options_.is_private && attendance_.contains(id) && attendance_.at(id).watchers == 0)
      continue;
    turns.emplace(worker.share->tag(id), -job.record().settings.priority, id);
  }
  for (auto turn = turns.begin(); !lease && turn != turns.end(); ++turn) {
    const int64_t id = std::get<int64_t>(*turn);
    guarded(id, [&] { lease = lend_search(id, worker); });
    if (lease) worker.share->choose(id);
    advance(id);
  }
  thought_until_ = options_.clock();
  thinking_ += (thought_until_ - start) / kThinkingMemorySeconds;
  if (lease) charge(worker, thought_until_ + kPrepaidSeconds);
  return lease;
}

void Coordinator::charge(Worker& worker, double until) {
  if (!worker.loan || !is_running(worker.loan->job)) return;
  Loan& loan = *worker.loan;
  worker.share->charge(loan.job, jobs_.at(loan.job).record().settings.priority,
                       until - std::exchange(loan.charged_until, until));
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
        tuning->take(worker.info.parallel_builds, being_measured(tuning->problem()), now,
                     thinking_ > kMostThinking);
    if (batch.empty()) {
      tuning->advance(now);
      const JobsTuning due = waiting_finals(worker.info);
      return due.tuning == tuning ? std::optional(lend_finals(due, worker)) : std::nullopt;
    }
    Lease lease = open_loan({0, id, tuning, Phase::search, std::move(batch)}, worker);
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
  for (Entrant& entrant : loan.entrants) {
    if (entrant.program_id.empty()) entrant.program_id = entrant.program.id();
    lease.entries.push_back({entrant.program, entrant.max_error});
  }
  lease.timeout_seconds = options_.timeout_seconds + longest_seconds(problem.workload);
  loan.outcomes.resize(loan.entrants.size());
  loan.witness = {worker.info.name, worker.info.token};
  loan.charged_until = options_.clock();
  loan.expiry = options_.clock() + kTimeoutsToExpiry * lease.timeout_seconds *
                                       static_cast<double>(loan.entrants.size() + 1);
  worker.loan = std::move(loan);
  ++counts_.leases;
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
      if (!loan->outcomes[entry]) programs.insert(loan->entrants[entry].program_id);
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

void Coordinator::store_loan(const Worker& worker) {
  const Loan& loan = *worker.loan;
  // A private server's worker ends with it.
  if (loan.phase != Phase::search || loan.tuning->is_probe() || options_.is_private) return;
  std::vector<LentEntry> entries;
  entries.reserve(loan.entrants.size());
  for (const Entrant& entrant : loan.entrants) {
    entries.push_back({loan.id, entries.size(), worker.info.id, loan.job, loan.tuning->item(),
                       entrant.candidate, entrant.program_id, loan.witness, loan.toolchain});
  }
  store_.lend(entries);
}

void Coordinator::restore_loans() {
  if (options_.is_private) return;
  const double now = options_.clock();
  std::set<uint64_t> unusable;
  const auto restore = [&](const LentEntry& lent) {
    Worker& worker = workers_[lent.worker];
    worker.last_seen = now;
    const std::shared_ptr<Tuning> tuning =
        is_running(lent.job) ? jobs_.at(lent.job).resume(lent.item, now) : nullptr;
    if (tuning && !worker.loan) {
      worker.loan = {.id = lent.lease,
                     .job = lent.job,
                     .tuning = tuning,
                     .toolchain = lent.toolchain,
                     .witness = lent.witness,
                     .charged_until = now,
                     .expiry = now + kRestoredLoanSeconds};
    }
    if (!tuning || worker.loan->id != lent.lease) return false;
    std::optional<Entrant> entrant = tuning->take_again(lent.candidate, lent.program_id);
    if (!entrant) return false;
    // The entries between have their trials already.
    Loan& loan = *worker.loan;
    loan.entrants.resize(lent.entry);
    loan.outcomes.resize(lent.entry, Outcome());
    loan.entrants.push_back(std::move(*entrant));
    loan.outcomes.emplace_back();
    return true;
  };
  for (const LentEntry& lent : store_.lent()) {
    guarded(lent.job, [&] {
      if (!restore(lent)) unusable.insert(lent.lease);
    });
  }
  for (auto& [id, worker] : workers_) {
    if (worker.loan && unusable.contains(worker.loan->id)) take_back(worker, false);
  }
  for (const uint64_t lease : unusable) store_.take_back(lease);
}

}  // namespace hone
