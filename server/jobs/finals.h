// Promotion. The lowest of many noisy timings is partly luck, so the leaders of a search race
// again, interleaved on one device, with the default and the incumbents. Only that race decides
// what lookup serves.
#pragma once

#include <vector>

#include "kernels/space/catalog.h"
#include "server/search/history.h"

namespace hone {

// A kernel that a lease asks to have measured.
struct Entrant {
  Candidate candidate;
  Program program;
  double max_error = kDefaultMaxError;
  bool is_default = false;
  std::optional<Finalist> incumbent;  // Its stored record, if it has one.
  bool stale = false;
  std::string program_id;  // Set once it is lent.

  bool is_sound_incumbent() const { return incumbent && incumbent->doubt == Doubt::none; }
};

// Distinct Programs: the default, the incumbents as they were stored, today's code for a stale
// best, the few fastest of `history`, and beyond those the fastest with much less error. `catalog`
// has all the families.
std::vector<Entrant> choose_entrants(const Catalog& catalog, const History& history,
                                     const std::vector<Finalist>& incumbents, double max_error,
                                     size_t most_challengers = SIZE_MAX);

// Gives what is stored after the race, best first: each kernel that no other of its family beats in
// both time and error. `outcomes` has one for each entrant.
std::vector<Finalist> choose_finalists(const std::vector<Entrant>& entrants,
                                       const std::vector<Outcome>& outcomes);

// Tells whether the machine was too busy to time a kernel that the others are measured against.
// Such finals decide nothing: sound incumbents keep their records, and all new ones are in doubt.
bool was_contended(const std::vector<Entrant>& entrants, const std::vector<Outcome>& outcomes);

// Tells whether a failure in the finals, among `all` their outcomes, leaves an incumbent in its
// place.
bool is_excused(const Outcome& outcome, const std::vector<Outcome>& all);

// Puts behind `finalists` those of `stored` that a merge has brought since the entrants were
// chosen, so that the next finals race them.
void add_latecomers(std::vector<Finalist> stored, const std::vector<Entrant>& entrants,
                    std::vector<Finalist>& finalists);

}  // namespace hone
