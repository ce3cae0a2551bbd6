#include "server/stored_precedents.h"

#include <algorithm>

#include "kernels/similarity.h"
#include "kernels/test_case.h"

namespace hone {
namespace {

// Each costs a trial for its winner, and some work in every proposal.
constexpr size_t kMostPrecedents = 3;
constexpr size_t kMostSources = 8;
constexpr int64_t kMostTrials = 2000;

// The winner of the finals leads, whatever its time in the search was.
Precedent precedent_from(const Store& store, const Problem& source, const Candidate& winner,
                         const Catalog& catalog, double max_error) {
  History history;
  std::string yardstick;
  for (const Trial& trial :
       store.trials({source.workload, source.target.name(), source.cache, 0, 0, kMostTrials})) {
    if (trial.phase != Phase::search || catalog.find(trial.candidate.family) == nullptr) continue;
    Outcome outcome = held_to_bound(trial.outcome, max_error);
    if (yardstick.empty()) yardstick = trial.yardstick_id;
    if (trial.yardstick_id != yardstick) outcome.yardstick_us = 0;
    history.add(trial.candidate, outcome);
  }
  Precedent precedent = history.results();
  precedent.insert(precedent.begin(),
                   {winner, history.ranking().empty() ? 1 : history.ranking()[0].score});
  return precedent;
}

}  // namespace

std::vector<Precedent> stored_precedents(const Store& store, const Problem& problem,
                                         const Catalog& catalog, double max_error) {
  std::vector<Problem> sources = store.tuned(problem.target);
  for (Problem& other : store.tuned(problem.workload)) {
    if (other.target.name() != problem.target.name()) sources.push_back(std::move(other));
  }
  sources = by_distance(problem, std::move(sources));
  Catalog::Sources catalogs;
  sources.resize(std::min(sources.size(), kMostSources));
  std::vector<Precedent> precedents;
  for (const Problem& source : sources) {
    const std::vector<Finalist> finalists = store.finalists(source);
    const auto best = std::ranges::find_if(finalists, [&](const Finalist& each) {
      return each.error <= max_error && catalog.find(each.candidate.family) != nullptr;
    });
    // Records that are current count as trials instead.
    if (best == finalists.end() ||
        (source == problem && catalog.is_current(best->candidate, best->program.id())))
      continue;
    if (const std::optional<Candidate> winner =
            catalog.adapted(best->candidate, source, true, max_error, catalogs))
      precedents.push_back(precedent_from(store, source, *winner, catalog, max_error));
    if (precedents.size() == kMostPrecedents) break;
  }
  return precedents;
}

}  // namespace hone
