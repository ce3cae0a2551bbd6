// Packs B as [matrix][block of the depth][panel][head, then each step's three parts][panel width].
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/copy.h"
#include "kernels/cpu/fast_dot/triples.h"

namespace {

constexpr Index kPanelColumns = VECTORS_PER_TILE * kLanes;
constexpr Index kPanels = ceil_div(N, kPanelColumns);
constexpr Index kPaddedN = round_up(N, kLanes);

// These are the rows of a panel's head. An offset is minus the sum of w0 w1. A floor is 0 for a
// column without a negative weight, and else minus infinity.
enum Head { kScales, kOffsets, kFloors, kHeadRows };

constexpr Index panel_rows(Index block) { return kHeadRows + 3 * steps_of(depth_of(block)); }
constexpr Index panel_width(Index column) {
  return kPaddedN % kPanelColumns == 0 ? kPanelColumns : min(kPanelColumns, kPaddedN - column);
}
constexpr Index kMatrixFloats =
    ((kBlocks - 1) * panel_rows(0) + panel_rows(kBlocks - 1)) * kPaddedN;
constexpr Index panel_at(Index matrix, Index block, Index column) {
  return matrix * kMatrixFloats + block * panel_rows(0) * kPaddedN + column * panel_rows(block);
}

// This follows the panels.
struct Survey {
  // A row whose mean square is above this takes plain sums, since scaling back could overflow. It
  // is negative if a weight is not finite, and then all rows do.
  float ceiling;
  bool has_floors;  // Some column has positive weights, and no negative one.
};

// Copies a block of one vector of columns into its place in a panel. A window runs over its taps,
// and within each over the channels.
HONE_INLINE void copy_columns(const float* b, Index column, Index block, float* to, Index width) {
  const Index depth = depth_of(block);
  const Index lanes = lanes_at<N>(column);
  for (Index step = 0; step < steps_of(depth); step += kLanes) {
    const Index steps = min(kLanes, steps_of(depth) - step);
    for (Index part = 0; part < 3; ++part) {
      const Index k = block * DEPTH_BLOCK + element_at(step, part, depth);
      const Index count = clamp(block * DEPTH_BLOCK + depth - k, 0, steps);
      Uints rows[kLanes] = {};
      if constexpr (B_TRANSPOSED == 0) {
        for (Index i = 0; i < count; ++i)
          rows[i] = load_units(b + (k + i) * B_PITCH + column, 0, lanes);
      } else if constexpr (TAPS == 1) {
        load_columns<B_PITCH>(b + column * B_PITCH + k, lanes, count, rows);
      } else {
        for (Index i = 0; i < count; ++i) {
          const float* from = b + column * K + (k + i) % (K / TAPS) * TAPS + (k + i) / (K / TAPS);
          for (Index lane = 0; lane < lanes; ++lane)
            rows[i][lane] = read(reinterpret_cast<const Uint*>(from + lane * K));
        }
      }
      for (Index i = 0; i < steps; ++i)
        store(to + (3 * (step + i) + part) * width, as<Vec>(rows[i]));
    }
  }
}

// Gives the columns' scales. Each is near the mean magnitude, which is what an output's bound goes
// by, or is larger where the products of pairs would otherwise outweigh the inputs'.
HONE_INLINE Vec scales_of(const float* weights, Index width, Index steps, Ints most) {
  const Vec unit = scale_of(most);
  const Vec inverse = inverse_of(unit);
  Vec magnitudes{};
  Vec pairs{};
  for (Index step = 0; step < steps; ++step) {
    const auto part = [&](Index i) HONE_INLINED {
      return as<Vec>(magnitude_of(load(weights + (3 * step + i) * width))) * inverse;
    };
    magnitudes += part(0) + part(1) + part(2);
    pairs += part(0) * part(1);
  }
  const Vec mean = magnitudes / static_cast<float>(3 * steps);
  pairs /= static_cast<float>(steps);
  const Vec square = at_least(mean * mean > pairs ? mean * mean : pairs, 0x1p-40F);
  return most > 0 ? scale_of(magnitude_of(at_least(power_near_root(square) * unit, kLeastNormal)))
                  : Vec{};
}

// Scales a vector of columns in place, and fills in its head.
HONE_INLINE void finish_columns(float* head, Index width, Index steps, Survey& survey) {
  float* weights = head + kHeadRows * width;
  Ints most{};
  Ints is_mixed{};
  for (Index row = 0; row < 3 * steps; ++row) {
    most = larger(most, magnitude_of(load(weights + row * width)));
    is_mixed |= load(weights + row * width) < 0;
  }
  const Ints is_finite = most < kInfinityBits;
  const Vec scales = is_finite ? scales_of(weights, width, steps, most & is_finite) : splat(1.0F);
  Vec offsets{};
  for (Index step = 0; step < steps; ++step, weights += 3 * width) {
    Vec parts[3];
    HONE_UNROLL for (Index i = 0; i < 3; ++i) {
      const Vec given = load(weights + i * width) * (i == 1 ? sign_of(step) : 1);
      const Vec scaled = given * inverse_of(scales);
      // A weight that underflows must still turn an infinite input into an infinity.
      parts[i] = as<Vec>(as<Ints>(scaled) | ((scaled == 0) & (given != 0) & 1));
      store(weights + i * width, parts[i]);
    }
    offsets -= parts[0] * parts[1];
  }
  store(head + kScales * width, scales);
  store(head + kOffsets * width, offsets);
  store(head + kFloors * width, is_mixed ? splat(-__builtin_inff()) : Vec{});
  survey.has_floors |= lanes_set(~is_mixed & (most > 0)) != 0;
  const float room =
      0x1p100F / at_least(as<Vec>(largest_of_lanes(magnitude_of(scales))), 0x1p50F)[0];
  if (room * room < survey.ceiling) survey.ceiling = room * room;
  if (lanes_set(~is_finite) != 0) survey.ceiling = -1;
}

// A filter with a weight that is not finite gives NaN everywhere.
[[maybe_unused]] void spoil_filters(const float* filters, float* packed, Index matrix) {
  for (Index column = 0; column < N; ++column) {
    if (lanes_set(largest_in_run<kF32, K>(filters + column * K) >= kInfinityBits) == 0) continue;
    const Index place = column % kPanelColumns;
    packed[panel_at(matrix, 0, column - place) + place] = __builtin_nanf("");
  }
}

void pack_weights(const float* given, float* packed) {
  Survey survey = {0x1p100F, false};
  for (Index matrix = 0; matrix < MATRICES; ++matrix, given += B_MATRIX) {
    for (Index block = 0; block < kBlocks; ++block) {
      for (Index column = 0; column < N; column += kLanes) {
        const Index place = column % kPanelColumns;
        const Index width = panel_width(column - place);
        float* head = packed + panel_at(matrix, block, column - place) + place;
        copy_columns(given, column, block, head + kHeadRows * width, width);
        finish_columns(head, width, steps_of(depth_of(block)), survey);
      }
    }
    if (SPOILS_CHANNELS != 0 && survey.ceiling < 0) spoil_filters(given, packed, matrix);
  }
  auto& kept = *reinterpret_cast<Survey*>(packed + MATRICES * kMatrixFloats);
  kept.ceiling = survey.ceiling;
  kept.has_floors = survey.has_floors;
}

}  // namespace
