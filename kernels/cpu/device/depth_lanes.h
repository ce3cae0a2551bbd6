// Vectors that run along the reduction, for outputs with too few columns to fill them. Each column
// gets kDepthLanes adjacent lanes, which take as many steps at once. With two:
//
//   a row's inputs, repeated   | a0  a1  | a0  a1  | a0  a1  | ...
//   a row of the panel         | c0  c0' | c1  c1' | c2  c2' | ...
//
// When the reduction ends, each column's lanes are added up.
#pragma once

#include "kernels/cpu/device/arithmetic.h"
#include "kernels/cpu/device/shuffles.h"

namespace {

constexpr Index kDepthLanes = DEPTH_LANES;
constexpr Index kVectorColumns = kLanes / kDepthLanes;

// Counts the columns of a vector that is packed from `column` on, in a matrix of `Columns`.
template <Index Columns>
HONE_INLINE Index columns_at(Index column) {
  return kDepthLanes == 1 ? lanes_at<Columns>(column) : min(kLanes, Columns - column);
}

// Stores one step's words for the columns from `column` on, in a panel that has `width`.
HONE_INLINE void store_step(Weight* panel, Index width, Index step, Index column, Uints words) {
  if constexpr (kDepthLanes == 1)
    return store_units(panel + step * width + column, for_panel(words));
  Weight units[kLanes];
  store_units(units, words);
  panel += (step / kDepthLanes * width + column) * kDepthLanes + step % kDepthLanes;
  for (Index lane = 0; lane < min(kLanes, width - column); ++lane)
    write(panel + lane * kDepthLanes, read(units + lane));
}

HONE_INLINE Words load_step(const Weight* panel, Index width, Index step, Index column) {
  if constexpr (kDepthLanes == 1) return load_weights(panel + step * width + column);
  Weight units[kLanes] = {};
  panel += (step / kDepthLanes * width + column) * kDepthLanes + step % kDepthLanes;
  for (Index lane = 0; lane < min(kLanes, width - column); ++lane)
    write(units + lane, read(panel + lane * kDepthLanes));
  return load_weights(units);
}

// Fills up a run of `steps` with zeros, until it is a whole number of rows.
HONE_INLINE void pad_steps(Weight* panel, Index width, Index steps, Index column) {
  for (; steps % kDepthLanes != 0; ++steps) store_step(panel, width, steps, column, Uints{});
}

#if DEPTH_LANES > 1
struct Repeat {
  static constexpr Index source(Index lane) { return lane % kDepthLanes; }
};

// Gives each column the `count` words at `from`, and then zeros.
HONE_INLINE Words load_repeated(const Word* from, Index count) {
  if (known_equal(count, kDepthLanes)) {
    if constexpr (kDepthLanes == kLanes) return load(from);
    if constexpr (kDepthLanes == 2)
      return as<Words>(read(reinterpret_cast<const long*>(from)) + Vector<long, kLanes / 2>{});
#if HONE_X86_BITS > 0
    Words words;
    const auto& bytes = *reinterpret_cast<const char(*)[4 * kDepthLanes]>(from);
    if constexpr (kLanes == 8) {
      __asm__("vbroadcastf128 %1, %0" : "=x"(words) : "m"(bytes));
    } else if constexpr (kDepthLanes == 4) {
      __asm__("vbroadcastf32x4 %1, %0" : "=v"(words) : "m"(bytes));
    } else {
      __asm__("vbroadcastf64x4 %1, %0" : "=v"(words) : "m"(bytes));
    }
    return words;
#endif
  }
  const Words first = load(from, count);
  return shuffle<Repeat>(first, first);
}

// Takes the even or the odd lanes of two vectors, without leaving a quartet, which is cheap.
template <Index Odd>
struct Alternate {
  static constexpr Index source(Index lane) {
    return lane % 4 / 2 * kLanes + lane / 4 * 4 + lane % 2 * 2 + Odd;
  }
};
// Puts the lanes that came from the first vector before those from the second.
struct Regroup {
  static constexpr Index source(Index lane) {
    return lane % (kLanes / 2) / 2 * 4 + lane / (kLanes / 2) * 2 + lane % 2;
  }
};

// Gives the vector numbered `V` of a row's sums, once `Folds` adjacent lanes have become one.
template <Index V, Index Folds = kDepthLanes, Index Count>
HONE_INLINE Sums fold_lanes(const Sums (&parts)[Count]) {
  if constexpr (V * Folds >= Count) {
    return Sums{};
  } else if constexpr (Folds == 1) {
    return parts[V];
  } else {
    const Sums low = fold_lanes<2 * V, Folds / 2>(parts);
    const Sums high = fold_lanes<2 * V + 1, Folds / 2>(parts);
    const Sums pairs = shuffle<Alternate<0>>(low, high) + shuffle<Alternate<1>>(low, high);
    return shuffle<Regroup>(pairs, pairs);
  }
}
#endif

}  // namespace
