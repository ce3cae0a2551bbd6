// The filters as they were given, widened to floats. The guard's plain sums read them, and so do
// the products with late filters. They lie at PLAIN_AT of the packed weights, as
// [set][vector of output channels][row of taps][input channel][tap in the row].
#pragma once

#include "kernels/cpu/device/magnitudes.h"
#include "kernels/cpu/winograd/panels.h"

namespace {

constexpr Index kSetVectors = ceil_div(kSetOut, kLanes);
constexpr Index kFilterFloats = kTaps * kGroupIn * kLanes;  // For one vector of output channels.

// Where one tap of one input channel is, for the vector of filters from `column` of `set` on.
constexpr Index plain_at(Index set, Index column, Index channel, Index tap) {
  return PLAIN_AT + (set * kSetVectors + column / kLanes) * kFilterFloats +
         ((tap / FILTER_W * kGroupIn + channel) * FILTER_W + tap % FILTER_W) * kLanes;
}

#if GUARDED
// What the guard needs to know of the filters. Patches::add_guard() explains the figures.
struct FilterTraits {
  float exposure;  // An output is exact enough if its window reaches this share of its patch.
  int ceiling;     // The bits of the largest input that no transform can take beyond float32.
  bool has_negative;
};
constexpr Index kTraitsAt = PLAIN_AT + SETS * kSetVectors * kFilterFloats;

// The taps that have the same place in their phases meet in one sum, as do those of a direct depth.
constexpr Index kJointTaps = TAPS_D * TAPS_H * TAPS_W;
constexpr Index joint_tap(Index tap) {
  const Index z = tap / (FILTER_H * FILTER_W) / STRIDE_D % TAPS_D;
  return (z * TAPS_H + tap / FILTER_W % FILTER_H / STRIDE_H) * TAPS_W + tap % FILTER_W / STRIDE_W;
}

// How many times more than an average tap it can add to the variance of an error.
HONE_INLINE float excess_of(Index joint) {
  static constexpr double kDeep[] = {TAP_VARIANCES_D};
  static constexpr double kDown[] = {TAP_VARIANCES_H};
  static constexpr double kAcross[] = {TAP_VARIANCES_W};
  const auto [z, y, x] = Triple::numbered(joint, TAPS_H, TAPS_W);
  return static_cast<float>(kDeep[z] * kDown[y] * kAcross[x] - 1);
}

HONE_INLINE Vec greater(Vec a, Vec b) { return a > b ? a : b; }

// A filter that is transformed late rounds at each tap, in partial sums that may be several times
// the result.
constexpr Index kRoundings = TRANSFORM_ROUNDINGS + (LATE_FILTERS != 0 ? 6 * kTaps : 0);

// The same figures for each of a vector of filters. One that is not finite is left out, since
// its channel ends as NaN whatever the sums are.
struct FilterSizes {
  explicit FilterSizes(const float* filters) {
    Ints largest{};
    for (Index at = 0; at < kFilterFloats; at += kLanes)
      largest = larger(largest, magnitude_of(load(filters + at)));
    const Ints is_finite = largest < kInfinityBits;
    const Vec unit = at_least(as<Vec>(largest & is_finite), kLeastNormal);
    const Vec inverse = 1 / unit;
    Vec squares{};
    Vec squared_sums{};
    Vec excess_squares{};
    Vec excess_squared_sums{};
    Vec terms{};
    Vec joint_sums[kJointTaps] = {};
    for (Index tap = 0; tap < kTaps; ++tap) {
      Vec sum{};
      Vec own_squares{};
      for (Index channel = 0; channel < kGroupIn; ++channel) {
        const Ints bits = as<Ints>(load(filters + plain_at(0, 0, channel, tap) - PLAIN_AT));
        const Vec weight = as<Vec>(bits & is_finite) * inverse;
        sum += weight;
        total += as<Vec>(magnitude_of(weight));
        own_squares += weight * weight;
        terms += weight != 0 ? splat(1.0F) : Vec{};
        negative |= as<Vec>(bits & is_finite) < 0;
      }
      squares += own_squares;
      squared_sums += sum * sum;
      joint_sums[joint_tap(tap)] += sum;
      excess_squares = greater(excess_squares, own_squares * excess_of(joint_tap(tap)));
      excess_squared_sums = greater(excess_squared_sums, sum * sum * excess_of(joint_tap(tap)));
    }
    Vec coherent{};
    for (const Vec sum : joint_sums) coherent += sum * sum;
    coherent = greater(coherent, squared_sums);
    terms = at_most(terms, kSteps * kFilterPhases);
    const Vec spread = (terms + kRoundings) * (squares + excess_squares) +
                       terms / 3 * (coherent + excess_squared_sums) +
                       kRoundings * (squared_sums + excess_squared_sums);
    variance = total > 0 ? spread / (total * total) : Vec{};
    total *= unit;
  }

  Vec total{};     // The sum of the weights' magnitudes.
  Vec variance{};  // Of an output's rounding error, relative to that sum.
  Ints negative{};
};

// By Heron's method, since the library's square root would make every kernel need libm.
HONE_INLINE float root_of(float square) {
  float root = 1;
  HONE_ROLLED for (int step = 0; step < 16; ++step) root = (root + square / root) / 2;
  return root;
}

FilterTraits survey_filters(const float* packed) {
  Ints variance{};
  Ints total = magnitude_of(splat(1.0F));
  Ints negative{};
  for (Index vector = 0; vector < SETS * kSetVectors; ++vector) {
    const FilterSizes sizes(packed + PLAIN_AT + vector * kFilterFloats);
    variance = larger(variance, magnitude_of(sizes.variance));
    total = larger(total, magnitude_of(sizes.total));
    negative |= sizes.negative;
  }
  const Vec ceiling = static_cast<float>(LARGEST_PRODUCT) / as<Vec>(largest_of_lanes(total));
  return {static_cast<float>(EXPOSURE) * root_of(as<Vec>(largest_of_lanes(variance))[0]),
          ceiling[0] >= 1 ? magnitude_of(ceiling)[0] : -1, lanes_set(negative) != 0};
}
#endif

}  // namespace
