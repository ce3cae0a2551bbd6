#include "server/tuning.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// A plateau is so many trials in a row that gain less than this factor.
constexpr int64_t kPlateauTrials = 60;
constexpr double kGain = 1.01;

constexpr int kMostLosses = 3;

// A search whose first trials all fail has met a fault of the worker or the bound, not of configs.
constexpr int64_t kHopelessTrials = 100;

// Verifying and warming the finals' entrants takes about this long, and this many runs of the best.
constexpr double kFinalsSetupSeconds = 0.3;
constexpr double kFinalsRuns = 80;

}  // namespace

Tuning::Tuning(const Problem& problem, const JobSettings& settings, const Store& store,
               const Families& families, double now, double seconds)
    : problem_(problem),
      settings_(settings),
      all_(problem.workload, problem.target, "", families),
      searched_(problem.workload, problem.target, settings.family, families),
      yardstick_(all_.generate(all_.default_candidate(settings.max_error))),
      yardstick_id_(yardstick_.id()),
      start_(now),
      seconds_(seconds),
      finals_seconds_(std::clamp(seconds / 8, 0.1, settings.trials > 0 ? 0.75 : 2.0)) {
  TrialFilter filter{problem.workload, problem.target.name(), problem.cache};
  for (std::vector<Trial> page; !(page = store.trials(filter)).empty();) {
    for (const Trial& trial : page) {
      // What may have been the machine's fault, or the earlier job's bound, is tried again.
      const Outcome& outcome = trial.outcome;
      const bool settled = outcome.ok() || outcome.status == Status::crash ||
                           (outcome.status == Status::wrong_result &&
                            outcome.error.value_or(1) > settings.max_error);
      if (trial.phase == Phase::search && settled &&
          searched_.is_current(trial.candidate, trial.program_id)) {
        learn(trial);
      }
    }
    filter.after_id = page.back().id;
  }
  std::vector<Candidate> hints;
  for (const Finalist& finalist : store.finalists(problem)) {
    if (searched_.find(finalist.candidate.family) == nullptr) continue;
    hints.push_back(searched_.with_settings(finalist.candidate, {}));
  }
  search_ = make_search(settings.strategy, searched_, settings.seed, std::move(hints));
}

void Tuning::learn(const Trial& trial) {
  Outcome outcome = trial.outcome;
  if (trial.yardstick_id != yardstick_id_) outcome.yardstick_us = 0;
  if (outcome.ok() && outcome.error > settings_.max_error) {
    outcome = hone::failure(
        Status::wrong_result,
        fmt::format("error {:.2g} is over the bound of {:g}", *outcome.error, settings_.max_error));
  }
  history_.add(trial.candidate, outcome);
  count_failure(outcome);
}

void Tuning::count_failure(const Outcome& outcome) {
  if (outcome.ok()) return;
  ++failures_.try_emplace(outcome.status, 0, outcome.reason).first->second.first;
}

std::vector<Entrant> Tuning::take(size_t count) {
  std::vector<Entrant> entrants;
  while (stage_ == Stage::searching && entrants.size() < count &&
         (settings_.trials == 0 || trials_ + lent_ < settings_.trials)) {
    std::optional<Candidate> candidate;
    if (returned_.empty()) {
      candidate = search_->propose(history_);
    } else {
      candidate = std::move(returned_.front());
      returned_.pop_front();
    }
    exhausted_ = !candidate;
    if (exhausted_) break;
    history_.mark(*candidate);
    entrants.push_back({*candidate, searched_.generate(*candidate), settings_.max_error});
    ++lent_;
  }
  return entrants;
}

void Tuning::give_back(const Candidate& candidate) {
  --lent_;
  returned_.push_back(candidate);
}

bool Tuning::forgive_loss(const Candidate* candidate) {
  const std::string key =
      candidate == nullptr ? "" : candidate->family + " " + to_text(candidate->config);
  return ++losses_[key] < kMostLosses;
}

void Tuning::record(const Trial& trial, bool own) {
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
  return settings_.trials == 0 && settings_.seconds == 0 &&
         settings_.strategy != Strategy::exhaustive;
}

double Tuning::search_deadline() const {
  // Until something has passed there is nothing to hold finals for.
  if (history_.ranking().empty()) return start_ + std::max(seconds_, 60.0);
  return start_ + seconds_ - finals_seconds_ - kFinalsSetupSeconds -
         kFinalsRuns * history_.ranking().front().score * 1e-6;
}

double Tuning::progress(double now) const {
  if (stage_ != Stage::searching) return stage_ == Stage::done ? 1 : 0.95;
  double most = 0;
  for (const Catalog::Entry& entry : searched_.entries()) {
    most += static_cast<double>(entry.space.size());
  }
  if (settings_.trials > 0) most = std::min(most, static_cast<double>(settings_.trials));
  if (stops_on_plateau()) most = std::min(most, static_cast<double>(last_gain_ + kPlateauTrials));
  const double by_time = seconds_ > 0 ? (now - start_) / seconds_ : 1;
  return 0.95 * std::min(1.0, std::max(static_cast<double>(trials_) / most, by_time));
}

void Tuning::advance(double now) {
  if (stage_ != Stage::searching) return;
  const bool all_in = lent_ == 0 && ((exhausted_ && returned_.empty()) ||
                                     (settings_.trials > 0 && trials_ >= settings_.trials));
  const bool hopeless = history_.ranking().empty() && settings_.trials == 0 &&
                        settings_.strategy != Strategy::exhaustive && trials_ >= kHopelessTrials;
  const bool plateau = stops_on_plateau() && trials_ - last_gain_ >= kPlateauTrials;
  // A first trial is always waited for, however slow; the job's own deadline still holds.
  const bool late = now >= search_deadline() && (trials_ > 0 || !history_.ranking().empty());
  if (all_in || hopeless || plateau || late) end_search();
}

void Tuning::end_search() {
  if (stage_ != Stage::searching) return;
  stage_ = history_.ranking().empty() ? Stage::done : Stage::finals_due;
}

std::vector<Entrant> Tuning::begin_finals(const Store& store) {
  stage_ = Stage::in_finals;
  return choose_entrants(all_, history_, store.finalists(problem_), settings_.max_error);
}

void Tuning::finish(const std::vector<Entrant>& entrants, const std::vector<Outcome>& outcomes) {
  stage_ = Stage::done;
  for (size_t i = 0; i < entrants.size(); ++i) {
    count_failure(outcomes[i]);
    confirmed_ |= outcomes[i].ok() && outcomes[i].error <= settings_.max_error &&
                  searched_.find(entrants[i].candidate.family) != nullptr;
  }
}

std::string Tuning::failure() const {
  if (confirmed_ || failures_.empty()) return "";
  std::vector<std::string> kinds;
  for (const auto& [status, seen] : failures_) {
    kinds.push_back(fmt::format("{} x {} (the first: {})", seen.first, name(status),
                                printable(seen.second, 500)));
  }
  return fmt::format("no candidate passed{}: {}", history_.ranking().empty() ? "" : " the finals",
                     join(kinds, "; "));
}

std::string Tuning::leader() const {
  if (history_.ranking().empty()) return "";
  const History::Entry& first = history_.ranking().front();
  return fmt::format("{} {} at {:.1f} us", first.candidate.family, to_text(first.candidate.config),
                     first.score);
}

}  // namespace hone
