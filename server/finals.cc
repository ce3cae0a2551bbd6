#include "server/finals.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace hone {
namespace {

constexpr size_t kLeaders = 4;
constexpr size_t kMoreExact = 3;

// A kernel behind the leaders enters the finals only if it cuts their error by this factor.
constexpr double kMuchLessError = 0.5;

// A challenger must be faster than an incumbent by this much, and by so many standard errors.
constexpr double kWinningMargin = 1.01;
constexpr double kStandardErrors = 2.5;

// Where an incumbent is placed: at its own time, or just ahead of the fastest newcomer that has not
// clearly beaten it. The default has no margin to make beyond the noise.
double standing_of(size_t incumbent, const std::vector<Entrant>& entrants,
                   const std::vector<Outcome>& outcomes) {
  const Outcome& own = outcomes[incumbent];
  double standing = own.time_us;
  for (size_t i = 0; i < entrants.size(); ++i) {
    // Incumbents come first, and in their order.
    const bool was_ahead = i <= incumbent;
    if (was_ahead || !outcomes[i].ok()) continue;
    const double noise = 1 + kStandardErrors * std::hypot(own.uncertainty, outcomes[i].uncertainty);
    const double margin = entrants[i].is_default ? noise : std::max(noise, kWinningMargin);
    if (outcomes[i].time_us * margin >= own.time_us)
      standing = std::min(standing, outcomes[i].time_us);
  }
  return standing;
}

// A failure can be the worker's: too little memory, or a broken compiler that fails every entrant.
// That must not take an incumbent out of service.
bool is_excused(const Outcome& outcome, const std::vector<Outcome>& all) {
  if (outcome.status == Status::wrong_result || outcome.status == Status::crash) return false;
  return outcome.status == Status::infeasible ||
         std::none_of(all.begin(), all.end(), [](const Outcome& other) { return other.ok(); });
}

}  // namespace

std::vector<Entrant> choose_entrants(const Catalog& catalog, const History& history,
                                     const std::vector<Finalist>& incumbents, double max_error,
                                     size_t most_challengers) {
  const double wide_bound = std::max(max_error, default_max_error(catalog.workload().out));
  std::vector<Entrant> entrants;
  entrants.reserve(incumbents.size() + 1 + kLeaders + kMoreExact);
  // An incumbent that is too inexact for this job still serves other queries, so it keeps its
  // place.
  for (const Finalist& incumbent : incumbents) {
    entrants.push_back({.candidate = incumbent.candidate,
                        .program = incumbent.program,
                        .max_error = std::max(wide_bound, 2 * incumbent.error),
                        .incumbent = incumbent,
                        .stale = !catalog.is_current(incumbent.candidate, incumbent.program.id())});
  }
  const auto enter = [&](const Candidate& candidate, double bound) -> Entrant& {
    Program program = catalog.generate(candidate);
    for (Entrant& entrant : entrants) {
      if (entrant.program == program) return entrant;
    }
    return entrants.emplace_back(Entrant{candidate, std::move(program), bound});
  };
  enter(catalog.default_candidate(max_error), wide_bound).is_default = true;

  size_t taken = 0;
  double least_error = 1;
  for (const History::Entry& entry : history.ranking()) {
    if (taken >= kLeaders && entry.error >= kMuchLessError * least_error) continue;
    const size_t before = entrants.size();
    enter(entry.candidate, max_error);
    least_error = std::min(least_error, entry.error);
    taken += entrants.size() - before;
    if (taken >= std::min(most_challengers, kLeaders + kMoreExact)) break;
  }
  return entrants;
}

std::vector<Finalist> choose_finalists(const std::vector<Entrant>& entrants,
                                       const std::vector<Outcome>& outcomes) {
  double default_time_us = 0;
  for (size_t i = 0; i < entrants.size(); ++i) {
    if (entrants[i].is_default && outcomes[i].ok()) default_time_us = outcomes[i].time_us;
  }
  std::multimap<double, Finalist> by_standing;
  for (size_t i = 0; i < entrants.size(); ++i) {
    const Entrant& entrant = entrants[i];
    const Outcome& outcome = outcomes[i];
    if (outcome.ok()) {
      // A stale incumbent gives way to an equal, so that tuning again renews it.
      double standing = outcome.time_us * (entrant.stale ? kWinningMargin : 1);
      if (entrant.incumbent && !entrant.stale) standing = standing_of(i, entrants, outcomes);
      by_standing.emplace(
          standing, Finalist{entrant.candidate, entrant.program, outcome.time_us, outcome.spread,
                             outcome.error.value_or(0), default_time_us});
    } else if (entrant.incumbent && is_excused(outcome, outcomes)) {
      by_standing.emplace(entrant.incumbent->time_us, *entrant.incumbent);
    }
  }

  std::vector<Finalist> kept;
  for (const auto& entry : by_standing) {
    const Finalist& finalist = entry.second;
    const auto beats_it = [&](const Finalist& faster) {
      return faster.candidate.family == finalist.candidate.family && faster.error <= finalist.error;
    };
    if (std::none_of(kept.begin(), kept.end(), beats_it)) kept.push_back(finalist);
  }
  return kept;
}

}  // namespace hone
