#include "server/jobs/tuning.h"

#include <algorithm>
#include <cmath>

#include "kernels/runtime/backend.h"
#include "kernels/verify/seeded_reference.h"
#include "schema/machine_fault.h"
#include "server/search/stored_priors.h"

namespace hone {
namespace {

// A plateau is so many trials in a row that gain less than this factor.
constexpr int64_t kPlateauTrials = 60;
constexpr double kGain = 1.01;

constexpr int kMostLosses = 3;

// A search whose first trials all fail has met a fault of the worker or the bound, not of configs.
constexpr int64_t kHopelessTrials = 100;

// A batch is a few rounds of builds, so that they fill the worker's cores, yet search soon hears
// back. Builds that the deadline cuts off are wasted, so it is one round at first and near the end.
constexpr size_t kBuildRounds = 3;
constexpr size_t kLargestBatch = 48;
constexpr double kNearTheEndSeconds = 2;
// One batch gets so many, however many of them turn out to need no trial.
constexpr size_t kMostProposals = 4 * kLargestBatch;

// A candidate that takes so many times the leader's time in its fastest sample has lost.
constexpr double kClearlySlow = 1.2;

// What may have been the machine's fault, or an earlier job's tighter bound, is tried again.
bool is_settled(const Outcome& outcome, double max_error) {
  return (outcome.ok() && !outcome.conditions.throttled && !outcome.conditions.contended) ||
         outcome.status == Status::crash ||
         (outcome.status == Status::wrong_result && outcome.error.value_or(1) > max_error);
}

}  // namespace

Tuning::Tuning(const Problem& problem, const JobSettings& settings, const Families& families,
               Budget budget)
    : problem_(problem),
      settings_(settings),
      max_error_(settings.max_error_for(problem.workload)),
      all_(Catalog::of_every_family(problem.workload, problem.target, families)),
      searched_(Catalog::require_served(problem.workload, problem.target, settings.family, families)
                            .size() == all_.entries().size()
                    ? all_
                    : Catalog(problem.workload, problem.target, settings.family, families)),
      yardstick_(all_.generate(all_.default_candidate(max_error_))),
      yardstick_id_(yardstick_.id()),
      budget_(std::move(budget)) {}

Tuning::Tuning(const JobRecord& job, size_t item, const Store& store, const Families& families,
               Budget budget, bool quickly)
    : Tuning({job.items[item].workload, job.items[item].target, job.settings.cache}, job.settings,
             families, std::move(budget)) {
  item_ = item;
  last_gain_ = trials_ = job.items[item].trials;
  vendors_ = {problem_, max_error_};
  take_up_stored_trials(store, job.id);
  search_ = make_search(settings_.strategy, searched_, settings_.seed, max_error_,
                        stored_priors(store, problem_, searched_, max_error_, quickly));
}

std::shared_ptr<Tuning> Tuning::probe(const Problem& problem, const Families& families,
                                      double now) {
  std::shared_ptr<Tuning> probe(
      new Tuning(problem, {.trials = 1}, families, Budget(now, HUGE_VAL)));
  probe->is_probe_ = true;
  probe->returned_.push_back(probe->all_.default_candidate());
  return probe;
}

void Tuning::take_up_stored_trials(const Store& store, int64_t job) {
  // One job's trials nearly always came from one release, so one speaks for its family's code. If
  // it does not, the finals still verify whatever they promote.
  std::map<std::pair<int64_t, std::string>, bool> current;
  const TrialFilter filter{problem_.workload, problem_.target.name(), problem_.cache};
  store.trials.for_each(filter, [&](const Trial& trial) {
    if (trial.phase == Phase::vendor) return record(trial, trial.job == job);
    const bool is_repeat = trial.job == job && trial.phase == Phase::search;
    if (!(is_repeat || is_settled(trial.outcome, max_error_)) ||
        !searched_.contains(trial.candidate)) {
      return;
    }
    if (trial.phase == Phase::final) {
      // A kernel that is wrong only now and then must not get a second chance to pass.
      const bool disproved = !trial.outcome.ok();
      if (disproved && searched_.is_current(trial.candidate, trial.program_id)) learn(trial);
      return;
    }
    const auto [verdict, is_new] = current.try_emplace({trial.job, trial.candidate.family});
    if (is_new) verdict->second = searched_.is_current(trial.candidate, trial.program_id);
    if (verdict->second) learn(trial);
  });
}

void Tuning::learn(const Trial& trial) {
  Outcome outcome = held_to_bound(trial.outcome, max_error_);
  if (trial.yardstick_id != yardstick_id_) outcome.yardstick_us = 0;
  by_program_[trial.program_id] = outcome;
  history_.add(trial.candidate, outcome);
  count_failure(outcome, trial.provenance);
}

void Tuning::count_failure(const Outcome& outcome, const Provenance& provenance) {
  if (outcome.ok()) return;
  if (is_machine_fault(outcome) && faults_++ == 0) {
    first_fault_ = printable(outcome.reason, 1000);
    if (!provenance.worker.empty()) first_fault_ += " (on " + provenance.worker + ")";
    if (!provenance.builder.empty()) first_fault_ += " (built by " + provenance.builder + ")";
  }
  ++failures_.try_emplace(outcome.status, 0, outcome.reason).first->second.first;
}

bool Tuning::wants_trials() const {
  return stage_ == Stage::searching &&
         (settings_.trials == 0 || trials_ + lent_ < settings_.trials);
}

std::vector<Entrant> Tuning::take(size_t parallel_builds, std::set<std::string> busy, double now,
                                  bool quickly) {
  const bool roomy = trials_ > 0 && budget_.search_seconds_left(now) > kNearTheEndSeconds;
  if (returned_.empty()) lends_singly_ = false;
  const size_t count =
      lends_singly_ ? 1 : std::min(kLargestBatch, parallel_builds * (roomy ? kBuildRounds : 1));
  std::vector<Entrant> entrants;
  std::vector<Candidate> waiting;
  for (size_t proposals = 0;
       wants_trials() && entrants.size() < count && proposals < kMostProposals;) {
    std::optional<Candidate> candidate;
    if (returned_.empty()) {
      if (is_probe_) break;
      candidate = quickly ? search_->propose_quickly(history_) : search_->propose(history_);
      ++proposals;
    } else {
      candidate = std::move(returned_.front());
      returned_.pop_front();
    }
    exhausted_ = !candidate;
    if (exhausted_) break;
    history_.mark(*candidate);
    // Configs that differ can still make the same code.
    Program program = searched_.generate(*candidate);
    const std::string id = program.id();
    if (const auto known = by_program_.find(id); known != by_program_.end()) {
      history_.add(*candidate, known->second);
    } else if (!busy.insert(id).second) {
      waiting.push_back(*candidate);
    } else {
      entrants.push_back({.candidate = *candidate,
                          .program = std::move(program),
                          .max_error = max_error_,
                          .program_id = id});
      ++lent_;
    }
  }
  returned_.insert(returned_.end(), waiting.begin(), waiting.end());
  // As soon as there is a result to fall back on, since its library can be slow to start.
  if (stage_ == Stage::searching) {
    const std::vector<Entrant> calls = vendors_.lend();
    entrants.insert(entrants.begin() + std::min<ptrdiff_t>(1, std::ssize(entrants)), calls.begin(),
                    calls.end());
  }
  return entrants;
}

std::optional<Entrant> Tuning::take_again(const Candidate& candidate,
                                          const std::string& program_id) {
  if (vendors_.awaits(candidate)) return vendors_.lend_again(candidate, program_id);
  if (!searched_.contains(candidate) || !searched_.is_current(candidate, program_id))
    return std::nullopt;
  history_.mark(candidate);
  ++lent_;
  return Entrant{.candidate = candidate,
                 .program = searched_.generate(candidate),
                 .max_error = max_error_,
                 .program_id = program_id};
}

void Tuning::give_back(const Candidate& candidate) {
  if (vendors_.awaits(candidate)) return vendors_.give_back(candidate);
  --lent_;
  returned_.push_back(candidate);
}

double Tuning::too_slow() const { return kClearlySlow * history_.lead(); }

bool Tuning::forgive_loss(const Candidate* candidate) {
  lends_singly_ = true;
  return ++losses_[candidate == nullptr ? "" : to_text(*candidate)] < kMostLosses;
}

void Tuning::record(const Trial& trial, bool own) {
  if (trial.phase == Phase::vendor) {
    if (own && vendors_.awaits(trial.candidate)) vendors_.record(trial);
    return;
  }
  if (own) {
    --lent_;
    ++trials_;
  }
  if (!own && (!trial.outcome.ok() || !searched_.contains(trial.candidate))) return;
  const auto lead = [&] {
    return history_.ranking().empty() ? HUGE_VAL : history_.ranking()[0].score;
  };
  const double before = lead();
  learn(trial);
  if (lead() * kGain < before) last_gain_ = trials_;
}

bool Tuning::stops_on_plateau() const {
  return settings_.early_stop && settings_.trials == 0 &&
         settings_.strategy != Strategy::exhaustive;
}

double Tuning::progress(double now) const {
  if (stage_ != Stage::searching) return stage_ == Stage::done ? 1 : 0.95;
  double most = 0;
  for (const Catalog::Entry& entry : searched_.entries()) {
    most += static_cast<double>(entry.space.size());
  }
  if (settings_.trials > 0) most = std::min(most, static_cast<double>(settings_.trials));
  if (stops_on_plateau()) most = std::min(most, static_cast<double>(last_gain_ + kPlateauTrials));
  return 0.95 * std::min(1.0, std::max(static_cast<double>(trials_) / most, budget_.used(now)));
}

void Tuning::advance(double now) {
  if (stage_ != Stage::searching) return;
  const bool all_in =
      lent_ == 0 && !vendors_.awaits_any() &&
      ((exhausted_ && returned_.empty()) || (settings_.trials > 0 && trials_ >= settings_.trials));
  const bool hopeless = history_.ranking().empty() && settings_.trials == 0 &&
                        settings_.strategy != Strategy::exhaustive && trials_ >= kHopelessTrials;
  const bool plateau = stops_on_plateau() && trials_ - last_gain_ >= kPlateauTrials;
  // A first trial is always waited for, however slow; the job's own deadline still holds.
  const bool late =
      trials_ > 0 &&
      (history_.ranking().empty() ? budget_.used(now) >= 1 : budget_.search_seconds_left(now) <= 0);
  const bool awaits_vendor = vendors_.awaits_any() && budget_.can_wait(now);
  if (all_in || hopeless || faults_ >= kHopelessTrials || ((plateau || late) && !awaits_vendor))
    end_search();
}

void Tuning::end_search() {
  if (stage_ != Stage::searching) return;
  stage_ = history_.ranking().empty() || is_probe_ ? Stage::done : Stage::finals_due;
}

std::vector<Entrant> Tuning::begin_finals(const Store& store, double seconds_available) {
  stage_ = Stage::in_finals;
  return choose_entrants(all_, history_, store.finals.finalists(problem_), max_error_,
                         budget_.challengers(seconds_available));
}

void Tuning::finish(const std::vector<Entrant>& entrants, const std::vector<Outcome>& outcomes) {
  stage_ = Stage::done;
  kept_bests_ = was_contended(entrants, outcomes) &&
                std::ranges::any_of(entrants, &Entrant::is_sound_incumbent);
  for (size_t i = 0; i < entrants.size(); ++i) {
    const bool unmeasured_best =
        entrants[i].incumbent && entrants[i].incumbent->doubt != Doubt::unraced &&
        !outcomes[i].ok() && !is_machine_fault(outcomes[i]) && is_excused(outcomes[i], outcomes);
    count_failure(unmeasured_best
                      ? machine_fault("a stored best could not be measured: " + outcomes[i].reason)
                      : outcomes[i]);
    confirmed_ |= outcomes[i].ok() && outcomes[i].error <= max_error_ &&
                  searched_.find(entrants[i].candidate.family) != nullptr;
  }
}

std::optional<Finalist> Tuning::unraced_leader(const Store& store) const {
  if (history_.ranking().empty()) return std::nullopt;
  const Candidate& candidate = history_.ranking().front().candidate;
  const Program program = all_.generate(candidate);
  const std::string id = program.id();
  std::optional<Finalist> leader;
  bool has_failed = false;
  store.trials.for_each(
      {problem_.workload, problem_.target.name(), problem_.cache}, [&](const Trial& trial) {
        if (trial.program_id != id) return;
        has_failed = !trial.outcome.ok() && trial.outcome.status != Status::infeasible;
        if (!trial.outcome.ok()) return;
        leader = {.candidate = candidate,
                  .program = program,
                  .time_us = trial.outcome.time_us,
                  .spread = trial.outcome.spread,
                  .error = trial.outcome.error.value_or(0),
                  .toolchain = trial.toolchain,
                  .provenance = trial.provenance,
                  .doubt = Doubt::unraced};
      });
  return has_failed ? std::nullopt : leader;
}

void Tuning::add_vendor(std::vector<Finalist>& finalists) const {
  for (Finalist& finalist : finalists) vendors_.add_times(finalist);
}

std::string Tuning::note() const {
  if (kept_bests_) return "the machine was too busy for the finals, so the stored best stays";
  return vendors_.note();
}

std::string Tuning::failure() const {
  if (confirmed_ || failures_.empty()) return "";
  std::vector<std::string> kinds;
  kinds.reserve(failures_.size());
  for (const auto& [status, seen] : failures_) {
    kinds.push_back(fmt::format("{} x {} (the first: {})", seen.first, name(status),
                                printable(seen.second, 500)));
  }
  return fmt::format("no candidate passed{}: {}", history_.ranking().empty() ? "" : " the finals",
                     join(kinds, "; "));
}

std::string Tuning::fault() const {
  if (faults_ == 0) return "";
  return fmt::format("{} of its trials did not take place, because {}", faults_, first_fault_);
}

std::string Tuning::leader() const {
  if (history_.ranking().empty()) return "";
  return to_text(history_.ranking().front().candidate);
}

}  // namespace hone
