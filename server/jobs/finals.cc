#include "server/jobs/finals.h"

#include <algorithm>
#include <cmath>

#include "kernels/space/number_rules.h"

namespace hone {
namespace {

constexpr size_t kLeaders = 4;
constexpr size_t kMoreExact = 3;

// A kernel behind the leaders enters the finals only if it cuts their error by this factor.
constexpr double kMuchLessError = 0.5;

// A challenger must be faster than an incumbent by this much, and by so many standard errors.
constexpr double kWinningMargin = 1.01;
constexpr double kStandardErrors = 2.5;

struct Contender {
  Finalist finalist;
  double uncertainty = 0;
  const Entrant* entrant = nullptr;

  bool holds_a_place() const { return entrant->is_sound_incumbent() && !entrant->stale; }
  // A stale incumbent gives way to an equal within the noise, so that tuning again renews it.
  double standing() const {
    const double noise = 1 + kStandardErrors * std::hypot(uncertainty, uncertainty);
    return finalist.time_us * (entrant->stale ? std::max(noise, kWinningMargin) : 1);
  }
  // The default has no margin to make beyond the noise.
  bool clearly_beats(const Contender& other) const {
    const double noise = 1 + kStandardErrors * std::hypot(uncertainty, other.uncertainty);
    return standing() * (entrant->is_default ? noise : std::max(noise, kWinningMargin)) <
           other.standing();
  }
};

// Each place goes to the first incumbent that is left, or to the fastest of those that clearly beat
// it.
std::vector<Finalist> in_order(std::vector<Contender> left) {
  std::vector<Finalist> order;
  while (!left.empty()) {
    const auto holder = std::ranges::find_if(left, &Contender::holds_a_place);
    auto next = holder;
    for (auto each = left.begin(); each != left.end(); ++each) {
      if (holder != left.end() && !each->clearly_beats(*holder)) continue;
      if (next == left.end() || each->standing() < next->standing()) next = each;
    }
    order.push_back(std::move(next->finalist));
    left.erase(next);
  }
  return order;
}

}  // namespace

// A failure can be the worker's: a full disk, too little memory, a stall, or a broken compiler that
// fails every entrant. That must not take an incumbent out of service.
bool is_excused(const Outcome& outcome, const std::vector<Outcome>& all) {
  if (outcome.status == Status::wrong_result || outcome.status == Status::crash) return false;
  return outcome.status == Status::infeasible || outcome.status == Status::timeout ||
         std::none_of(all.begin(), all.end(), [](const Outcome& other) { return other.ok(); });
}

bool was_contended(const std::vector<Entrant>& entrants, const std::vector<Outcome>& outcomes) {
  for (size_t i = 0; i < entrants.size(); ++i) {
    if ((entrants[i].is_default || entrants[i].is_sound_incumbent()) &&
        outcomes[i].conditions.contended)
      return true;
  }
  return false;
}

std::vector<Entrant> choose_entrants(const Catalog& catalog, const History& history,
                                     const std::vector<Finalist>& incumbents, double max_error,
                                     size_t most_challengers) {
  const double wide_bound = std::max(max_error, default_max_error(catalog.workload().out));
  std::vector<Entrant> entrants;
  entrants.reserve(incumbents.size() + 2 + kLeaders + kMoreExact);
  // An incumbent that is too inexact for this job still serves other queries, so it keeps its
  // place.
  for (const Finalist& incumbent : incumbents) {
    // Code that may not be served does not race either: today's stands in for it.
    Finalist racer = incumbent;
    if (predates_rules(incumbent.program)) {
      if (catalog.find(incumbent.candidate.family) == nullptr) continue;
      racer.candidate = catalog.with_settings(incumbent.candidate, {});
      racer.program = catalog.generate(racer.candidate);
      if (std::ranges::count(entrants, racer.program, &Entrant::program) > 0) continue;
    }
    entrants.push_back({.candidate = racer.candidate,
                        .program = racer.program,
                        .max_error = std::max(wide_bound, 2 * incumbent.error),
                        .incumbent = incumbent,
                        .stale = !catalog.is_current(racer.candidate, racer.program.id())});
  }
  const auto enter = [&](const Candidate& candidate, double bound) -> Entrant& {
    Program program = catalog.generate(candidate);
    for (Entrant& entrant : entrants) {
      if (entrant.program == program) return entrant;
    }
    return entrants.emplace_back(Entrant{candidate, std::move(program), bound});
  };
  enter(catalog.default_candidate(max_error), wide_bound).is_default = true;
  if (entrants[0].stale && catalog.contains(entrants[0].candidate))
    enter(Candidate(entrants[0].candidate), entrants[0].max_error);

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
  const bool is_void = was_contended(entrants, outcomes);
  std::vector<Contender> contenders;
  for (size_t i = 0; i < entrants.size(); ++i) {
    const Entrant& entrant = entrants[i];
    const Outcome& outcome = outcomes[i];
    const bool is_doubted = is_void || outcome.conditions.contended;
    if (outcome.ok() && !(is_doubted && entrant.is_sound_incumbent())) {
      contenders.push_back({{.candidate = entrant.candidate,
                             .program = entrant.program,
                             .time_us = outcome.time_us,
                             .spread = outcome.spread,
                             .error = outcome.error.value_or(0),
                             .default_time_us = is_doubted ? 0 : default_time_us,
                             .doubt = is_doubted ? Doubt::contended : Doubt::none},
                            outcome.uncertainty,
                            &entrant});
    } else if (entrant.incumbent && (outcome.ok() || is_excused(outcome, outcomes))) {
      contenders.push_back({*entrant.incumbent, 0, &entrant});
    }
  }
  // A provisional best stands in only until any kernel has been raced.
  const auto is_unraced = [](const Contender& each) {
    return each.finalist.doubt == Doubt::unraced;
  };
  if (!std::ranges::all_of(contenders, is_unraced)) std::erase_if(contenders, is_unraced);

  const bool has_sound_best = std::ranges::any_of(
      contenders, [](const Contender& each) { return each.entrant->is_sound_incumbent(); });
  std::vector<Finalist> order;
  if (is_void) {
    const auto stays = [](const Contender& each) { return each.entrant->is_sound_incumbent(); };
    for (const Contender& each : contenders) {
      if (stays(each)) order.push_back(each.finalist);
    }
    std::erase_if(contenders, stays);
  }
  std::ranges::move(in_order(std::move(contenders)), std::back_inserter(order));
  if (has_sound_best) {
    std::stable_partition(order.begin(), order.end(),
                          [](const Finalist& each) { return each.doubt == Doubt::none; });
  }
  std::vector<Finalist> kept;
  for (const Finalist& finalist : order) {
    const auto beats_it = [&](const Finalist& faster) {
      return faster.candidate.family == finalist.candidate.family && faster.error <= finalist.error;
    };
    if (std::none_of(kept.begin(), kept.end(), beats_it)) kept.push_back(finalist);
  }
  // The first is what a plain query gets.
  std::stable_partition(kept.begin(), kept.end(),
                        [](const Finalist& each) { return !lifts_rules(each.program); });
  return kept;
}

void add_latecomers(std::vector<Finalist> stored, const std::vector<Entrant>& entrants,
                    std::vector<Finalist>& finalists) {
  for (Finalist& finalist : stored) {
    const bool has_raced = std::ranges::count(entrants, finalist.program, &Entrant::program) > 0;
    if (!has_raced && finalist.doubt == Doubt::none && !predates_rules(finalist.program))
      finalists.push_back(std::move(finalist));
  }
}

}  // namespace hone
