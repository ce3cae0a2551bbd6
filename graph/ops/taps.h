// Resizing and average pooling work an axis at a time. Each place of the result is a weighted sum
// of a few places of the input.
#pragma once

#include "graph/term.h"

namespace hone::graph {

struct Tap {
  int64_t index = 0;  // One that is out of range stands for the nearest.
  double weight = 0;
};

// `taps_of` gives at most `most` taps for each of `count` places. It is called only when the
// numbers are needed.
Term weighted_along(Term x, size_t axis, int64_t count, int64_t most,
                    const std::function<std::vector<Tap>(int64_t)>& taps_of);

}  // namespace hone::graph
