#include "server/coordinator.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"
#include "kernels/cpu/host.h"
#include "kernels/lookup.h"

namespace hone {
namespace {

// Enough that builds fill the worker's cores, few enough that search soon hears back.
constexpr size_t kCandidatesPerBuild = 3;
constexpr size_t kMostCandidates = 48;

constexpr double kSearchTimingSeconds = 0.02;

// Even a poor config on a slow board does better than this.
constexpr double kSlowestMacsPerSecond = 1e8;

}  // namespace

Coordinator::Coordinator(Store& store, CoordinatorOptions options)
    : store_(store),
      options_(std::move(options)),
      // No lease of an earlier server can be mistaken for one of ours.
      last_lease_(static_cast<uint64_t>(unix_milliseconds()) << 16) {
  store_.fail_running_jobs(kServerStopped);
}

std::vector<WorkerInfo> Coordinator::attached() const {
  std::vector<WorkerInfo> infos;
  infos.reserve(workers_.size());
  for (const auto& [id, worker] : workers_) infos.push_back(worker.info);
  return infos;
}

std::vector<Target> Coordinator::offers() const {
  std::vector<Target> targets;
  for (const auto& [id, worker] : workers_) {
    targets.insert(targets.end(), worker.info.targets.begin(), worker.info.targets.end());
  }
  return targets;
}

bool Coordinator::can_place(const JobRequest& request) const {
  return std::none_of(request.targets.begin(), request.targets.end(), [&](const auto& choice) {
    return matching_targets(choice, offers()).empty();
  });
}

int64_t Coordinator::submit(const JobRequest& request) {
  std::vector<Target> targets;
  for (const TargetChoice& choice : request.targets) {
    const std::vector<Target> matches = matching_targets(choice, offers());
    if (matches.empty()) {
      fail("no worker offers {}; attached: {}", describe(choice), describe(offers()));
    }
    targets.push_back(only_target(choice, matches));
  }
  JobRecord record = plan_job(request, targets, *options_.families);
  const int64_t id = record.id = store_.add_job(record);
  log_line("job {} submitted, with {} items", id, record.items.size());
  jobs_.emplace(id, Job(std::move(record), options_.clock()));
  advance_jobs();
  return id;
}

void Coordinator::cancel(int64_t job) {
  if (const auto found = jobs_.find(job); found != jobs_.end())
    found->second.cancel(options_.clock());
  advance_jobs();
}

void Coordinator::fail_all(const std::string& reason) {
  for (auto& [id, job] : jobs_) job.fail(reason);
  advance_jobs();
}

bool Coordinator::has_jobs() const {
  return std::any_of(jobs_.begin(), jobs_.end(), [](auto& entry) { return !entry.second.ended(); });
}

JobStatus Coordinator::status(int64_t job, bool with_results) const {
  const auto live = jobs_.find(job);
  JobStatus status = live != jobs_.end() ? live->second.status(options_.clock())
                                         : JobStatus{store_.job(job), 1, 0};
  if (with_results && status.record.state != JobState::running) {
    status.results = results_of(store_, status.record, *options_.families);
  }
  return status;
}

std::vector<JobStatus> Coordinator::jobs(int64_t before_id, int64_t limit) const {
  std::vector<JobStatus> statuses;
  for (JobRecord& record : store_.jobs(before_id, limit)) {
    statuses.push_back(jobs_.contains(record.id) ? status(record.id, false)
                                                 : JobStatus{std::move(record), 1, 0});
  }
  return statuses;
}

std::vector<WorkerStatus> Coordinator::workers() const {
  std::vector<WorkerStatus> statuses;
  statuses.reserve(workers_.size());
  for (const auto& [id, worker] : workers_) {
    statuses.push_back({worker.info, worker.loan ? worker.loan->job : 0});
  }
  return statuses;
}

Target Coordinator::resolve(const TargetChoice& choice) const {
  return resolve_target(choice, {[&] { return offers(); }, [&] { return stored_targets(store_); },
                                 cpu::host_targets});
}

SyncReply Coordinator::sync(const SyncRequest& request) {
  const auto [entry, is_new] = workers_.try_emplace(request.worker.id);
  Worker& worker = entry->second;
  worker.info = request.worker;
  worker.last_seen = options_.clock();
  if (is_new) log_line("worker {} attached: {}", worker.info.name, describe(worker.info.targets));

  const auto holds_it = [&] { return worker.loan && worker.loan->id == request.lease; };
  for (const Report& report : request.reports) {
    if (holds_it()) guarded(worker.loan->job, [&] { accept(worker, report); });
  }
  if (request.lease == 0 || request.leaving) take_back(worker, false);
  if (request.leaving) {
    log_line("worker {} left", worker.info.name);
    workers_.erase(entry);
    advance_jobs();
    return {};
  }
  advance_jobs();
  if (request.lease != 0) return {.keep_lease = holds_it() && is_wanted(*worker.loan)};
  return {.lease = lend(worker)};
}

void Coordinator::tick() {
  for (auto entry = workers_.begin(); entry != workers_.end();) {
    if (options_.clock() - entry->second.last_seen < options_.silence_seconds) {
      ++entry;
      continue;
    }
    log_line("worker {} fell silent", entry->second.info.name);
    take_back(entry->second, true);
    entry = workers_.erase(entry);
  }
  advance_jobs();
}

std::optional<Lease> Coordinator::lend(Worker& worker) {
  std::vector<int64_t> turns;
  for (const auto& [id, job] : jobs_) turns.push_back(id);
  std::rotate(turns.begin(), std::upper_bound(turns.begin(), turns.end(), last_served_),
              turns.end());

  std::optional<Lease> lease;
  for (const int64_t id : turns) {
    Job& job = jobs_.at(id);
    guarded(id, [&] {
      for (const auto& [item, tuning] : job.active()) {
        if (!can_serve(worker.info, tuning->problem().target)) continue;
        if ((lease = lend_from(job, tuning, worker))) return;
      }
      const auto next = job.begin_next(worker.info, store_, *options_.families, options_.clock());
      if (next) lease = lend_from(job, next, worker);
    });
    if (!lease) continue;
    last_served_ = id;
    break;
  }
  advance_jobs();
  return lease;
}

std::optional<Lease> Coordinator::lend_from(Job& job, const std::shared_ptr<Tuning>& tuning,
                                            Worker& worker) {
  const Problem& problem = tuning->problem();
  Loan loan{.job = job.record().id, .tuning = tuning};
  Lease lease{
      .target = problem.target,
      .cache = problem.cache,
      .timing_seconds = kSearchTimingSeconds,
      .timeout_seconds = options_.timeout_seconds +
                         static_cast<double>(problem.workload.macs()) / kSlowestMacsPerSecond};
  loan.entrants =
      tuning->take(std::min(kMostCandidates, kCandidatesPerBuild * worker.info.parallel_builds));
  if (!loan.entrants.empty()) {
    lease.yardstick = tuning->yardstick();
    loan.yardstick_id = lease.yardstick->id();
  } else {
    tuning->advance(options_.clock());
    // Finals replace what is stored, so two jobs' finals for one problem must not overlap.
    if (tuning->stage() != Tuning::Stage::finals_due || in_finals(problem)) return std::nullopt;
    loan.entrants = tuning->begin_finals(store_);
    loan.phase = lease.phase = Phase::final;
    lease.timing_seconds = job.finals_seconds(*tuning, options_.clock());
  }
  loan.id = lease.id = ++last_lease_;
  loan.outcomes.resize(loan.entrants.size());
  for (const Entrant& entrant : loan.entrants) {
    lease.entries.push_back({entrant.program, entrant.max_error});
  }
  worker.loan = std::move(loan);
  return lease;
}

bool Coordinator::in_finals(const Problem& problem) const {
  return std::any_of(workers_.begin(), workers_.end(), [&](const auto& entry) {
    const std::optional<Loan>& loan = entry.second.loan;
    return loan && loan->phase == Phase::final && loan->tuning->problem() == problem;
  });
}

bool Coordinator::is_wanted(const Loan& loan) const {
  return is_running(loan.job) &&
         (loan.phase == Phase::final || loan.tuning->stage() == Tuning::Stage::searching);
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
                 loan.phase,
                 loan.entrants[entry].candidate,
                 loan.entrants[entry].program.id(),
                 loan.yardstick_id,
                 *loan.outcomes[entry],
                 worker.info.name,
                 worker.info.toolchain,
                 unix_milliseconds()};
  };

  if (loan.phase == Phase::search) {
    const Trial trial = trial_of(report.entry);
    store_.add_trial(trial);
    loan.tuning->record(trial, true);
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
    store_.add_finals(problem, trials, choose_finalists(loan.entrants, outcomes));
    loan.tuning->finish(loan.entrants, outcomes);
  }
  worker.loan.reset();
}

void Coordinator::take_back(Worker& worker, bool lost) {
  if (!worker.loan) return;
  const Loan loan = *worker.loan;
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

void Coordinator::guarded(int64_t job, const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    log_line("job {}: {}", job, error.what());
    if (const auto found = jobs_.find(job); found != jobs_.end()) found->second.fail(error.what());
  }
}

void Coordinator::advance_jobs() {
  if (jobs_.empty()) return;
  const std::vector<WorkerInfo> workers = attached();
  for (auto entry = jobs_.begin(); entry != jobs_.end();) {
    Job& job = (entry++)->second;
    job.advance(workers, options_.clock());
    if (!job.ended()) continue;
    try {
      store_.finish_job(job.record());
    } catch (const Error&) {
      continue;  // Watchers still get the end from memory, and storing it is tried again.
    }
    const int64_t id = job.record().id;
    log_line("job {} {}", id, name(job.record().state));
    jobs_.erase(id);
  }
}

}  // namespace hone
