#include "base/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/text.h"

namespace hone {
namespace {

constexpr size_t kMostComparedLetters = 64;

// Counts a swap of two neighbours as one edit, since it is the commonest typing slip.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

// It is empty if more than a third of the letters differ. A word that only goes on after another,
// as "padding" does after "pad", ranks between one edit and two.
std::optional<size_t> unlikeness(const std::string& word, const std::string& other) {
  const size_t edits = edit_distance(word, other);
  const bool is_prefix = std::min(word.size(), other.size()) >= 3 &&
                         (word.starts_with(other) || other.starts_with(word));
  if (is_prefix) return std::min<size_t>(2 * edits, 3);
  if (3 * edits <= std::max(word.size(), other.size())) return 2 * edits;
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> likely_word(std::string_view word,
                                            std::span<const std::string_view> known) {
  const std::string lower = to_lower(word.substr(0, kMostComparedLetters));
  std::optional<std::string_view> likeliest;
  size_t least = SIZE_MAX;
  for (const std::string_view other : known) {
    const size_t score = unlikeness(lower, to_lower(other)).value_or(SIZE_MAX);
    if (score >= least) continue;
    least = score;
    likeliest = other;
  }
  return likeliest;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
  if (const auto likely = likely_word(word, known))
    return fmt::format("did you mean '{}'?", *likely);
  if (known.empty()) return "there are none";
  return "the known ones are " + join({known.begin(), known.end()}, ", ");
}

}  // namespace hone
