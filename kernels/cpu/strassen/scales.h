// Strassen's algorithm adds each row of A to another, and each column of B to another, so a small
// one would get the rounding errors of a large partner. Each is therefore brought to about 1 by a
// power of two, which costs no rounding, and the result is scaled back.
//
// A row that is not finite, or so large that scaling back could overflow, takes part as zeros. Its
// results come from plain sums.
#pragma once

#include "kernels/cpu/device/magnitudes.h"

namespace {

// The power of two at or below each magnitude, but 0 for 0.
HONE_INLINE Vec scale_of(Ints magnitudes) {
  const Vec power = at_most(at_least(as<Vec>(magnitudes & kInfinityBits), kLeastNormal), 0x1p126F);
  return magnitudes > 0 ? power : Vec{};
}

// The reciprocal of such a power, from its exponent. For 0 it is finite.
HONE_INLINE Vec inverse_of(Vec scale) { return as<Vec>(0x7f000000 - as<Ints>(scale)); }

constexpr float kNeedsPlainSums = -1;  // In place of a row's scale.

// `ceiling` has the bits of the largest input that the row may hold.
template <Index Count>
HONE_INLINE float scale_of_row(const float* row, int ceiling) {
  const Ints most = largest_of_lanes(largest_in_run<kF32, Count>(row));
  return most[0] > ceiling ? kNeedsPlainSums : scale_of(most)[0];
}

}  // namespace
