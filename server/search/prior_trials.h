// What was measured for another problem, as a hint for this one: on another target, for a similar
// shape, or with older code.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "kernels/space/catalog.h"
#include "server/search/gaussian_process.h"
#include "server/search/history.h"

namespace hone {

// The results need not be valid here, and only the ratios of their scores matter.
using PriorTrials = std::vector<History::Entry>;

// Gives what the models predict: 1 for the best score, falling towards 0.
float merit(double score, double best);

// A dimension for each knob.
std::vector<Dimension> dimensions_of(const Space& space);

// A prior's view of one family's space.
class Hint {
 public:
  Hint(const PriorTrials& prior, const Catalog::Entry& entry);

  bool empty() const { return merits_.empty(); }
  // The merit there: as measured, or else as its neighbours suggest.
  float at(const Ranks& ranks) const;
  // Valid here, the best first.
  const std::vector<Ranks>& leaders() const { return leaders_; }

 private:
  std::map<Ranks, float> merits_;
  std::vector<Ranks> leaders_;
  GaussianProcess between_;
};

}  // namespace hone
