#include "server/search/stored_priors.h"

#include <algorithm>

#include "kernels/lookup/similarity.h"
#include "kernels/verify/seeded_reference.h"

namespace hone {
namespace {

// Each costs a trial for its winner, and some work in every proposal.
constexpr size_t kMostPrecedents = 3;
constexpr size_t kMostSources = 8;
constexpr int64_t kMostTrials = 2000;

// The winner of the finals leads, whatever its time in the search was.
PriorTrials precedent_from(const Store& store, const Problem& source, const Candidate& winner,
                           const Catalog& catalog, double max_error) {
  History history;
  std::string yardstick;
  for (const Trial& trial : store.trials.list(
           {source.workload, source.target.name(), source.cache, 0, 0, kMostTrials})) {
    if (trial.phase != Phase::search || catalog.find(trial.candidate.family) == nullptr) continue;
    Outcome outcome = held_to_bound(trial.outcome, max_error);
    if (yardstick.empty()) yardstick = trial.yardstick_id;
    if (trial.yardstick_id != yardstick) outcome.yardstick_us = 0;
    history.add(trial.candidate, outcome);
  }
  PriorTrials prior = history.results();
  prior.insert(prior.begin(), {winner, history.ranking().empty() ? 1 : history.ranking()[0].score});
  return prior;
}

}  // namespace

std::vector<PriorTrials> stored_priors(const Store& store, const Problem& problem,
                                       const Catalog& catalog, double max_error, bool quickly) {
  std::vector<Problem> sources = store.finals.tuned(problem.target);
  for (Problem& other : store.finals.tuned(problem.workload)) {
    if (other.target.name() != problem.target.name()) sources.push_back(std::move(other));
  }
  sources = by_distance(problem, std::move(sources));
  Catalog::Sources catalogs;
  sources.resize(std::min(sources.size(), kMostSources));
  std::vector<PriorTrials> priors;
  for (const Problem& source : sources) {
    const std::vector<Finalist> finalists = store.finals.finalists(source);
    const auto best = std::ranges::find_if(finalists, [&](const Finalist& each) {
      return each.error <= max_error && catalog.find(each.candidate.family) != nullptr;
    });
    // Records that are current count as trials instead.
    if (best == finalists.end() ||
        (source == problem && catalog.is_current(best->candidate, best->program.id())))
      continue;
    if (const std::optional<Candidate> winner =
            catalog.adapted(best->candidate, source, true, max_error, catalogs))
      priors.push_back(precedent_from(store, source, *winner, catalog, max_error));
    if (priors.size() == (quickly ? 1 : kMostPrecedents)) break;
  }
  return priors;
}

}  // namespace hone
