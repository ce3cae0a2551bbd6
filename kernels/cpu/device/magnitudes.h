// The bits of |x|, compared as integers, are in the order of the values, with NaN above infinity.
// So one integer maximum finds outliers, infinities and NaN alike.
#pragma once

#include "kernels/cpu/device/elements.h"
#include "kernels/cpu/device/shuffles.h"

namespace {

constexpr int kInfinityBits = 0x7f800000;
constexpr float kLeastNormal = 0x1p-126F;

HONE_INLINE Ints magnitude_of(Vec value) { return as<Ints>(value) & 0x7fffffff; }
HONE_INLINE Ints larger(Ints a, Ints b) { return a > b ? a : b; }

// The power of two at or below each magnitude, but 0 for 0.
HONE_INLINE Vec scale_of(Ints magnitudes) {
  const Vec power = at_most(at_least(as<Vec>(magnitudes & kInfinityBits), kLeastNormal), 0x1p126F);
  return magnitudes > 0 ? power : Vec{};
}

// The reciprocal of such a power, from its exponent. For 0 it is finite.
HONE_INLINE Vec inverse_of(Vec scale) { return as<Vec>(0x7f000000 - as<Ints>(scale)); }

// Rotates each run of `Width` lanes by `Distance`.
template <Index Width, Index Distance>
struct Rotation {
  static constexpr Index source(Index lane) {
    return (lane - lane % Width + (lane + Distance) % Width) % kLanes;
  }
};

// Each lane gets the largest of its run of `Width` lanes.
template <Index Width = kLanes, Index Distance = 1>
HONE_INLINE Ints largest_of_lanes(Ints values) {
  if constexpr (Distance < Width) {
    return largest_of_lanes<Width, 2 * Distance>(
        larger(values, shuffle<Rotation<Width, Distance>>(values, values)));
  }
  return values;
}

// The largest magnitudes, lane by lane, of `Count` adjacent floats.
template <Element E, Index Count>
HONE_INLINE Ints largest_in_run(const Unit<E>* from) {
  constexpr Index kFirst = min(Count, kLanes);
  Ints most = magnitude_of(load_floats<E>(from, 0, kFirst));
  // The last vector is moved back until it is whole.
#pragma GCC unroll 4
  for (Index at = kLanes; at < Count; at += kLanes) {
    const Index first = Count % kLanes == 0 ? at : min(at, Count - kLanes);
    most = larger(most, magnitude_of(load_floats<E>(from + first, 0, kLanes)));
  }
  return most;
}

}  // namespace
