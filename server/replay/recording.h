// A search space that was measured in full, so that a strategy can be run on it without a device.
#pragma once

#include <map>

#include "base/files.h"
#include "server/search/search.h"

namespace hone {

// A CSV file with a column for each knob and then one of times, which is empty where a config
// failed. Rows that are absent are outside the space.
class Recording {
 public:
  // Rejects a file that is not so, naming the line.
  explicit Recording(const Path& file);

  // Each data row, with an infinite score for a failure.
  const PriorTrials& rows() const { return rows_; }

  // The rows that the strategy asks for, one at a time, by their numbers from 0. A recording has no
  // default, so the first is drawn by the seed.
  std::vector<size_t> replay(Strategy strategy, size_t trials, uint64_t seed,
                             const std::vector<PriorTrials>& priors) const;

  // Rejects one that has none of this one's knobs.
  void require_related(const Recording& other) const;

 private:
  Path file_;
  PriorTrials rows_;
  std::optional<Space> space_;
  std::map<Ranks, size_t> numbers_;  // Each config has here the number of its first row.
};

}  // namespace hone
