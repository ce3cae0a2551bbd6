// Picks the slices of a tensor that a list of indices names, along one axis. With taps, each slice
// of the output is a weighted sum of several, which resizes and averages. See docs/workloads.md.
#pragma once

#include "schema/ops/operator.h"

namespace hone {

// The input is [outer, size, inner], and the output [outer, picks, inner]. A negative index counts
// from the end, and one that is out of range stands for the nearest slice. A tap whose weight is
// zero takes no part, whatever its slice holds.
struct Gather {
  static const Operator& op();

  int64_t outer = 1;
  int64_t size = 1;
  int64_t picks = 1;
  int64_t inner = 1;
  int64_t taps = 0;  // With 0 there are no weights.
  Element index = Element::s32;

  bool operator==(const Gather&) const = default;
};

}  // namespace hone
