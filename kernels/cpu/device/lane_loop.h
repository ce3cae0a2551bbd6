// The register tile's loop on Arm, where a multiply takes its input from a lane. A vector of inputs
// holds four steps of a row or, if the inputs are transposed, a step of four rows.
//
// An in-order core waits for a load that is used at once. So with INTERLEAVE a tile is multiplied a
// column at a time, and each register is loaded anew right after its last use:
//
//   column 0 x rows | load weights 0 | column 1 x rows | load weights 1 | ...
//   the fourth step's last column:     row 0 | load inputs 0 | row 1 | load inputs 1 | ...
#pragma once

#include "kernels/cpu/device/arithmetic.h"

#ifndef INTERLEAVE
#define INTERLEAVE 0
#endif

#if HONE_NEON
namespace {

// A `Pitch` other than 0 is between the rows of a panel that was not packed.
template <Index Rows, Index Columns, Index RowStride, Index DepthStride, Index Pitch, class T>
struct LaneLoop {
  static constexpr bool kSumsInHalves = kProduct == kHalves;
  static constexpr Index kVectorsInRegister = kSumsInHalves ? 2 : 1;
  static constexpr Index kWidth = round_up(Columns, kLanes);
  static constexpr Index kRegisters = ceil_div(kWidth, kVectorsInRegister* kLanes);
  static constexpr Index kPitch = Pitch == 0 ? kWidth : Pitch;
  static constexpr Index kAtOnce = DepthStride == 1 ? kLanes : 1;
  static constexpr Index kRowsEach = DepthStride != 1 && RowStride == 1 ? kLanes : 1;

  using Tile = Sums[Rows][kRegisters];

  const Word* input;
  const T* panel;
  Words inputs[Rows] = {};
  Words weights[kRegisters] = {};

  HONE_INLINE const T* column_at(Index step, Index v) const {
    return panel + step * kPitch + v * kVectorsInRegister * kLanes;
  }

  HONE_INLINE void load_column(Index step, Index v) {
    const T* from = column_at(step, v);
    if constexpr (kSumsInHalves) {
      weights[v] = (2 * v + 1) * kLanes < kWidth ? neon::load_unpaired<Words>(from)
                                                 : neon::load_unpaired<Words, 8>(from);
      return;
    }
    weights[v] = load_weights(from, Pitch == 0 ? kLanes : lanes_at<Columns>(v * kLanes));
    if constexpr (!kPacksForLanes) weights[v] = for_lanes(weights[v]);
  }

  HONE_INLINE void reload_column(Index step, Index v) {
    constexpr bool kIsReady =
        kSumsInHalves || (sizeof(T) == 4 && (kProduct != kShorts || kPacksForLanes));
    const bool is_whole = (v + 1) * kVectorsInRegister * kLanes <= (Pitch == 0 ? kWidth : Columns);
    kIsReady&& is_whole ? neon::reload(weights[v], column_at(step, v)) : load_column(step, v);
  }

  // The loads come in the order in which they are needed.
  HONE_INLINE void load_first(Index steps) {
    load_column(0, 0);
    HONE_UNROLL for (Index row = 0; row < Rows; row += kRowsEach) inputs[row] =
        load_lanes(input + row * RowStride, steps * min(kRowsEach, Rows - row));
    HONE_UNROLL for (Index v = 1; v < kRegisters; ++v) load_column(0, v);
  }

  HONE_INLINE void advance(Index steps) {
    input += steps * DepthStride;
    panel += steps * kPitch;
    // Or GCC gives each row a pointer of its own.
    __asm__ volatile("" : "+r"(input), "+r"(panel));
  }

  // Multiplies what has been loaded, and the steps after it. If it `Continues`, it leaves the next
  // steps loaded as load_first() would.
  template <Index Steps, bool Continues>
  HONE_INLINE void multiply(Tile& sums) {
    if constexpr (Continues) advance(Steps);
    constexpr Index kAhead = Continues ? Steps : 0;
    count_to<Steps>([&](auto step) HONE_INLINED {
      constexpr Index kStep = decltype(step)::kValue;
      constexpr bool kIsLast = kStep == Steps - 1;
      HONE_UNROLL for (Index v = 0; v < kRegisters; ++v) {
        count_to<kLaneParts * Rows>([&](auto number) HONE_INLINED {
          constexpr Index kRow = decltype(number)::kValue % Rows;
          constexpr Index kPart = decltype(number)::kValue / Rows;
          sums[kRow][v] = dot_lane<kStep + kRow % kRowsEach, kPart>(inputs[kRow - kRow % kRowsEach],
                                                                    weights[v], sums[kRow][v]);
          if (Continues && kIsLast && v == kRegisters - 1 && kPart == kLaneParts - 1)
            neon::reload(inputs[kRow], input + kRow * RowStride);
        });
        if (INTERLEAVE != 0 && (Continues || !kIsLast)) reload_column(kStep + 1 - kAhead, v);
      }
      HONE_UNROLL for (Index v = 0; INTERLEAVE == 0 && !kIsLast && v < kRegisters; ++v)
          load_column(kStep + 1, v);
    });
    if constexpr (!Continues) advance(Steps);
  }

  template <Index Steps, class Ahead>
  HONE_INLINE void take(Tile& sums, Ahead& ahead) {
    ahead.template advance<Steps, kWidth>();
    load_first(Steps);
    multiply<Steps, false>(sums);
  }

  template <class Ahead>
  HONE_INLINE void add(Tile& sums, Index depth, Ahead& ahead) {
    constexpr int kRounds = UNROLL;
    if constexpr (INTERLEAVE != 0 && kAtOnce > 1) {
      if (depth >= kAtOnce) {
        // It may be copying the panel, so it stays before the loads.
        ahead.template advance<kAtOnce, kWidth>();
        load_first(kAtOnce);
#pragma GCC unroll kRounds
        for (Index round = 1; round < depth / kAtOnce; ++round) {
          ahead.template advance<kAtOnce, kWidth>();
          multiply<kAtOnce, true>(sums);
        }
        multiply<kAtOnce, false>(sums);
      }
    } else {
#pragma GCC unroll kRounds
      for (Index round = 0; round < depth / kAtOnce; ++round) take<kAtOnce>(sums, ahead);
    }
    if constexpr (kAtOnce > 1) {
      if (depth % kAtOnce >= 2) take<2>(sums, ahead);
      if (depth % 2 != 0) take<1>(sums, ahead);
    }
  }
};

// The sums of dtype=f16acc16. Those in f16 fill the registers, and before any has had more than
// HALF_CHAIN products they are added to the floats, which wait in memory.
template <Index Rows, Index Vectors>
struct HalfSums {
  Sums halves[Rows][ceil_div(Vectors, 2)];
  Index products = 0;

  HONE_INLINE HalfSums() { clear(); }

  HONE_INLINE void clear() {
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      HONE_UNROLL for (Index v = 0; v < Vectors; v += 2) halves[row][v / 2] = Sums{};
    }
    products = 0;
  }

  HONE_INLINE void move_to(Sums (&sums)[Rows][Vectors]) {
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      HONE_UNROLL for (Index v = 0; v < Vectors; ++v) {
        const auto both = as<Vec>(halves[row][v / 2]);
        sums[row][v] +=
            as<Sums>(v % 2 == 0 ? neon::floats_of_halves(both) : neon::floats_of_last_halves(both));
      }
    }
    clear();
  }

  template <class Loop, class Ahead>
  HONE_INLINE void add(Loop loop, Index depth, Ahead& ahead, Sums (&sums)[Rows][Vectors]) {
    HONE_ROLLED for (; depth > 0; depth -= HALF_CHAIN) {
      const Index steps = min(depth, HALF_CHAIN);
      if (products + steps > HALF_CHAIN) move_to(sums);
      loop.add(halves, steps, ahead);
      products += steps;
    }
  }
};

}  // namespace
#endif
