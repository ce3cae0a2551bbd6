// Strassen's algorithm adds each row of A to another, and each column of B to another, so a small
// one would get the rounding errors of a large partner. Each is therefore brought to about 1 by a
// power of two, which costs no rounding, and the result is scaled back.
//
// A row that is not finite, or so large that scaling back could overflow, takes part as zeros. Its
// results come from plain sums.
#pragma once

#include "kernels/cpu/device/magnitudes.h"

namespace {

constexpr float kNeedsPlainSums = -1;  // In place of a row's scale.

// `ceiling` has the bits of the largest input that the row may hold.
template <Index Count>
HONE_INLINE float scale_of_row(const float* row, int ceiling) {
  const Ints most = largest_of_lanes(largest_in_run<kF32, Count>(row));
  return most[0] > ceiling ? kNeedsPlainSums : scale_of(most)[0];
}

}  // namespace
