#include "server/search/guided.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// With nothing else to go by, random configs fill the openings up to so many.
constexpr size_t kOpeningTrials = 6;

// A short search has no time for a family that is unlikely to win, and may be slow to compile.
constexpr size_t kTrialsBeforeLongShots = 30;

// One scoring serves so many quick proposals, and more while no result has come that could change
// it.
constexpr size_t kQuickProposals = 16;
constexpr size_t kQuickProposalsWithoutNews = 40;

}  // namespace

Guided::Guided(const Catalog& catalog, uint64_t seed, double max_error,
               const std::vector<PriorTrials>& priors)
    : openings_(catalog.starting_points(max_error)),
      long_shots_(catalog.long_shots(max_error)),
      at_random_(catalog, seed),
      least_trials_(priors.empty() ? kOpeningTrials : 0) {
  for (const Catalog::Entry& entry : catalog.entries())
    models_.try_emplace(entry.family->name(), entry, priors, seed + models_.size());
  // After the defaults, of which there is one for each other family.
  auto place = openings_.begin() + std::ssize(catalog.entries()) - std::ssize(long_shots_);
  for (const PriorTrials& prior : priors) {
    const auto winner = std::ranges::min_element(prior, {}, &History::Entry::score);
    if (winner == prior.end() || catalog.find(winner->candidate.family) == nullptr) continue;
    place = openings_.insert(place, catalog.with_settings(winner->candidate, {})) + 1;
  }
}

std::optional<Candidate> Guided::next(const History& history, bool quickly) {
  for (; observed_ < history.results().size(); ++observed_) {
    const auto& [candidate, score, error] = history.results()[observed_];
    models_.at(candidate.family).observe(candidate.config, score);
  }
  std::optional<Candidate> chosen = choose(history, quickly);
  if (chosen) models_.at(chosen->family).expect(chosen->config);
  ++proposed_;
  return chosen;
}

std::optional<Candidate> Guided::choose(const History& history, bool quickly) {
  for (const Candidate& opening : openings_) {
    if (!history.knows(opening)) return opening;
  }
  for (const Candidate& shot : long_shots_) {
    if (std::max(proposed_, observed_) >= kTrialsBeforeLongShots && !history.knows(shot))
      return shot;
  }
  if (std::max(proposed_, observed_) < least_trials_) return at_random_.propose(history);
  const double best = history.ranking().empty() ? HUGE_VAL : history.ranking()[0].score;
  std::optional<Candidate> chosen;
  float most = -1;
  const size_t served =
      observed_ == observed_at_scoring_ ? kQuickProposalsWithoutNews : kQuickProposals;
  const bool scores =
      !quickly || !proposed_at_scoring_ || proposed_ >= *proposed_at_scoring_ + served;
  if (scores) {
    proposed_at_scoring_ = proposed_;
    observed_at_scoring_ = observed_;
  }
  for (auto& [family, model] : models_) {
    const std::optional<FamilyModel::Proposal> proposal =
        scores ? model.propose(best) : model.runner_up();
    if (!proposal || proposal->promise <= most || history.knows({family, proposal->config}))
      continue;
    chosen = {family, proposal->config};
    most = proposal->promise;
  }
  return chosen ? chosen : at_random_.propose(history);
}

}  // namespace hone
