// Visits every config once, taking the families in turn: in order, or shuffled if given a seed.
// Its memory grows with the configs visited, not with the space.
#pragma once

#include <random>
#include <unordered_map>

#include "server/search/search.h"

namespace hone {

class Sweep : public Search {
 public:
  Sweep(const Catalog& catalog, std::optional<uint64_t> seed);
  std::optional<Candidate> propose(const History& history) override;

 private:
  // A Fisher-Yates shuffle of a family's indices that stores only the ones it has moved.
  struct Deck {
    const Catalog::Entry* entry;
    uint64_t dealt = 0;
    std::unordered_map<uint64_t, uint64_t> moved;
  };
  uint64_t deal(Deck& deck);

  std::vector<Deck> decks_;
  size_t turn_ = 0;
  std::optional<std::mt19937_64> random_;
};

}  // namespace hone
