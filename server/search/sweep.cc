#include "server/search/sweep.h"

namespace hone {

Sweep::Sweep(const Catalog& catalog, std::optional<uint64_t> seed) {
  for (const Catalog::Entry& entry : catalog.entries()) decks_.push_back({&entry});
  if (seed) random_.emplace(*seed);
}

uint64_t Sweep::deal(Deck& deck) {
  const uint64_t top = deck.dealt++;
  if (!random_) return top;
  const auto card_at = [&](uint64_t position) {
    const auto found = deck.moved.find(position);
    return found == deck.moved.end() ? position : found->second;
  };
  const uint64_t position = top + (*random_)() % (deck.entry->space.size() - top);
  const uint64_t card = card_at(position);
  deck.moved[position] = card_at(top);
  deck.moved.erase(top);
  return card;
}

std::optional<Candidate> Sweep::propose(const History& history) {
  for (size_t tried = 0; tried < decks_.size(); ++tried) {
    Deck& deck = decks_[turn_++ % decks_.size()];
    while (deck.dealt < deck.entry->space.size()) {
      Candidate candidate{deck.entry->family->name(), deck.entry->space.at(deal(deck))};
      if (!history.knows(candidate)) return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace hone
