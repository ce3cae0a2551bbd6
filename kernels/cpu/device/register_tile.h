// The micro-kernel that every family shares: a block of sums that lives in registers.
//
//                    a panel of packed weights
//                    +---- Columns ----+
//                    |                 |  depth
//                    +-----------------+
//          +-------+ +-----------------+
//    Rows  | input | |      sums       |    each step: load one row of the panel as vectors,
//          +-------+ +-----------------+    broadcast one input for each row, multiply and add
//            depth
//
// A packed panel is dense: a row of words for each step of the reduction, rounded up to whole
// vectors. One of floats can also be read where its owner has it. The inputs are only broadcast, or
// on Arm taken from a lane, so they can have any strides. depth_lanes.h has the form for few
// columns, and lane_loop.h and row_pairs.h have Arm's.
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/depth_lanes.h"
#include "kernels/cpu/device/epilogue.h"
#include "kernels/cpu/device/lane_loop.h"
#include "kernels/cpu/device/prefetch.h"
#include "kernels/cpu/device/row_pairs.h"

namespace {

constexpr Index kTileRows = ROWS_PER_TILE;
constexpr Index kPanelColumns = VECTORS_PER_TILE * kVectorColumns;
constexpr int kUnroll = UNROLL;

template <Index Rows, Index Columns>
struct RegisterTile {
  static constexpr Index kVectors = ceil_div(Columns, kLanes);
  static constexpr Index kWidth = round_up(Columns, kVectorColumns);

  // Some processors take a 512-bit vector in two halves, so a last one that is half idle is cut.
  static constexpr bool kEndsInHalf = HONE_X86_BITS == 512 && kProduct == kFloats &&
                                      kDepthLanes == 1 && kWidth - Columns >= kLanes / 2;
  static constexpr Index kWhole = kVectors - (kEndsInHalf ? 1 : 0);

  Sums sums[Rows][kVectors];
  HalfVec halves[Rows] = {};

  HONE_INLINE RegisterTile() {
    for_each([](Sums& sum, Index, Index) HONE_INLINED { sum = Sums{}; });
  }

  // Calls visit(sum, row, column) for each vector.
  template <class Visit>
  HONE_INLINE void for_each(Visit visit) {
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) visit(sums[row][v], row, v * kLanes);
    }
  }

#if DEPTH_LANES > 1
  static constexpr Index kParts = kWidth / kVectorColumns;
  Sums parts[Rows][kParts] = {};

  // A `Pitch` other than 0 is between the columns of a panel that was not packed.
  template <Index RowStride, Index, Index Pitch = 0, class T, class Ahead>
  HONE_INLINE void accumulate(const Word* input, const T* panel, Index depth, Ahead& ahead) {
    const auto take = [&](Index steps) HONE_INLINED {
      ahead.template advance<kDepthLanes, kWidth>();
      Words weights[kParts];
      HONE_UNROLL for (Index v = 0; v < kParts; ++v) weights[v] =
          Pitch == 0 ? load_weights(panel + v * kLanes) : load_weights(panel + v * Pitch, steps);
      HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
        const Words values = load_repeated(input + row * RowStride, steps);
        HONE_UNROLL for (Index v = 0; v < kParts; ++v) parts[row][v] =
            dot(values, weights[v], parts[row][v]);
      }
      input += kDepthLanes;
      panel += kDepthLanes * (Pitch == 0 ? kWidth : 1);
    };
#pragma GCC unroll kUnroll
    for (Index step = 0; step < depth / kDepthLanes; ++step) take(kDepthLanes);
    if (depth % kDepthLanes != 0) take(depth % kDepthLanes);
  }

  HONE_INLINE void settle() {
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      count_to<kVectors>([&](auto v) HONE_INLINED {
        sums[row][v.kValue] = fold_lanes<decltype(v)::kValue>(parts[row]);
      });
    }
  }
#elif PAIRS_ROWS
  RowPairs<Rows, kVectors> pairs;

  template <Index RowStride, Index, Index = 0, class Ahead>
  HONE_INLINE void accumulate(const Word* input, const Weight* panel, Index depth, Ahead& ahead) {
    const auto take = [&](auto steps) HONE_INLINED {
      constexpr Index kSteps = decltype(steps)::kValue;
      ahead.template advance<kSteps, kWidth>();
      __asm__ volatile("" : "+r"(input));
      pairs.template add<kSteps, RowStride>(input, panel);
      input += kSteps;
      panel += kSteps * kWidth;
    };
#pragma GCC unroll kUnroll
    for (Index step = 0; step < depth / kLanes; ++step) take(Constant<kLanes>{});
    if (depth % kLanes >= 2) take(Constant<2>{});
    if (depth % 2 != 0) take(Constant<1>{});
  }

  HONE_INLINE void settle() {
    for_each([&](Sums& sum, Index row, Index column)
                 HONE_INLINED { sum = as<Sums>(pairs.sums(row, column / kLanes)); });
  }
#else
#if HONE_NEON
  HalfSums<Rows, kVectors> narrow;
#endif

  // A `Pitch` other than 0 is between the rows of a panel that was not packed.
  template <Index RowStride, Index DepthStride, Index Pitch = 0, class T, class Ahead>
  HONE_INLINE void accumulate(const Word* input, const T* panel, Index depth, Ahead& ahead) {
#if HONE_NEON
    using Loop = LaneLoop<Rows, Columns, RowStride, DepthStride, Pitch, T>;
    if constexpr (Loop::kSumsInHalves) {
      return narrow.add(Loop{input, panel}, depth, ahead, sums);
    } else if constexpr (kIndexesLanes) {
      return Loop{input, panel}.add(sums, depth, ahead);
    }
#endif
#pragma GCC unroll kUnroll
    for (Index step = 0; step < depth; ++step) {
      ahead.template advance<1, kWidth>();
      // Or GCC sees that one row will read what another has, and keeps it on the stack.
      if constexpr (DepthStride == 1 && RowStride < 16) __asm__ volatile("" : "+r"(input));
      add<RowStride, Pitch>(input, panel);
      input += DepthStride;
      panel += Pitch == 0 ? kWidth : Pitch;
    }
  }

  template <Index RowStride, Index Pitch, class T>
  HONE_INLINE void add(const Word* input, const T* panel) {
    Words weights[kVectors];
    HONE_UNROLL for (Index v = 0; v < kVectors; ++v) weights[v] =
        load_weights(panel + v * kLanes, Pitch == 0 ? kLanes : lanes_at<Columns>(v * kLanes));
    HONE_UNROLL for (Index row = 0; row < Rows; ++row) {
      const Words value = splat(read(input + row * RowStride));
      HONE_UNROLL for (Index v = 0; v < kWhole; ++v) sums[row][v] =
          dot(value, weights[v], sums[row][v]);
      if constexpr (kEndsInHalf)
        halves[row] += low_half(as<Vec>(value)) * low_half(as<Vec>(weights[kWhole]));
    }
  }

  // After the last accumulate().
  HONE_INLINE void settle() {
    HONE_UNROLL for (Index row = 0; kEndsInHalf && row < Rows; ++row) sums[row][kVectors - 1] =
        as<Sums>(twice(halves[row]));
#if HONE_NEON
    if constexpr (kProduct == kHalves) return narrow.move_to(sums);
    // Or GCC keeps a second copy of each sum all through the loop, for what comes after it.
    for_each([](Sums& sum, Index, Index) HONE_INLINED { __asm__("" : "+w"(sum)); });
#endif
  }
#endif

  // Asks for the cache lines that write() will fill, so that they arrive during the reduction. A
  // short one leaves no time for that, so they can be those of the tile below.
  template <Index RowStride>
  HONE_INLINE static void claim(const Output& output, Index at) {
    constexpr Index kLine = 64 / sizeof(Stored);
    constexpr Index kFirst = PREFETCH == kNextTile && LANES_ARE_PIXELS == 0 ? Rows : 0;
    HONE_UNROLL for (Index row = 0; PREFETCH != 0 && row < Rows; ++row) {
      HONE_UNROLL for (Index column = 0; column < Columns; column += kLine) {
        __builtin_prefetch(
            static_cast<Stored*>(output.values) + at + (kFirst + row) * RowStride + column, 1);
      }
    }
  }

  // Writes the first `rows` rows at offset `at`. A reduction cut into blocks keeps its partial sums
  // in the output, which then holds floats: all blocks but the `first` add to them, and the `last`
  // applies the epilogue.
  template <Index RowStride>
  HONE_INLINE void write(const Output output, Index at, Index channel, bool first, bool last,
                         Index rows = Rows) {
    const auto for_each_written = [&](auto visit) HONE_INLINED {
      for_each([&](Sums& sum, Index row, Index column) HONE_INLINED {
        if (row < rows)
          visit(sum, at + row * RowStride + column, LANES_ARE_PIXELS != 0 ? row : column,
                lanes_at<Columns>(column));
      });
    };
    if (!first) {
      for_each_written([&](Sums& sum, Index to, Index, Index lanes) HONE_INLINED {
        sum += as<Sums>(load(static_cast<const float*>(output.values) + to, lanes));
      });
    }
    if (last) {
      for_each_written([&](Sums& sum, Index to, Index further, Index lanes) HONE_INLINED {
        sum = as<Sums>(begin_finishing(sum, output, to, channel + further, lanes));
      });
      Vec values[Rows * kVectors];
      for_each([&](Sums& sum, Index row, Index column)
                   HONE_INLINED { values[row * kVectors + column / kLanes] = as<Vec>(sum); });
      end_finishing(values);
      for_each([&](Sums& sum, Index row, Index column)
                   HONE_INLINED { sum = as<Sums>(values[row * kVectors + column / kLanes]); });
    }
    for_each_written([&](Sums& sum, Index to, Index, Index lanes)
                         HONE_INLINED { put(as<Vec>(sum), output, to, lanes); });
  }
};

// The packed width of the panel that starts at `column` of `Columns`.
template <Index Columns>
constexpr Index panel_width(Index column) {
  return Columns % kPanelColumns == 0
             ? kPanelColumns
             : min(kPanelColumns, round_up(Columns, kVectorColumns) - column);
}

// Calls Body<rows>::run(tiles, ...) for those of some tiles that are whole, and then for a last one
// that is lower, in a matrix of `Rows`.
template <template <Index> class Body, Index Rows, class... Arguments>
HONE_INLINE void run_tiles(Range tiles, const Arguments&... arguments) {
  constexpr Index kWhole = Rows / kTileRows;
  if constexpr (kWhole > 0)
    Body<kTileRows>::run({tiles.begin, min(tiles.end, kWhole)}, arguments...);
  if constexpr (Rows % kTileRows != 0) {
    if (tiles.end > kWhole) Body<Rows % kTileRows>::run({kWhole, kWhole + 1}, arguments...);
  }
}

// This marks a function that loops over tiles. GCC would keep the epilogue's constants in registers
// all through it, and some sums on the stack.
#if defined(__clang__)
#define HONE_TILE_LOOP __attribute__((noinline))
#else
#define HONE_TILE_LOOP __attribute__((noinline, optimize("no-move-loop-invariants")))
#endif

// A tile with a short reduction is done in line, where a call would cost as much as several steps.
// A long one gets a function to itself, in which the compiler keeps all its sums in registers.
template <Index Steps>
constexpr bool kIsShort = kProduct == kFloats&& Steps <= 64 * kDepthLanes;

template <class Body>
__attribute__((noinline)) void call_apart(const Body& body) {
  body();
}

template <Index Steps, class Body>
HONE_INLINE void call_tile(const Body& body) {
  if constexpr (kIsShort<Steps>) {
    body();
  } else {
    call_apart(body);
  }
}

// Calls visit(Constant<columns>, first column) for some panels of a matrix of `Columns`.
template <Index Columns, class Visit>
HONE_INLINE void for_each_panel(Range panels, Visit visit) {
  constexpr Index kWhole = Columns / kPanelColumns;
  if constexpr (Columns <= kPanelColumns) {
    visit(Constant<Columns>{}, 0);
  } else {
    const Index end = min(panels.end, kWhole);
    HONE_ROLLED for (Index panel = panels.begin; panel < end; ++panel)
        visit(Constant<kPanelColumns>{}, panel * kPanelColumns);
    if constexpr (Columns % kPanelColumns != 0) {
      if (panels.end > kWhole) visit(Constant<Columns % kPanelColumns>{}, kWhole * kPanelColumns);
    }
  }
}

// Calls Body<rows, columns>::run for the tile at (`row`, `column`) of a `Rows` by `Columns` matrix.
// Ragged edges get tiles of their exact size, so they compute nothing in vain.
template <template <Index, Index> class Body, Index Rows, Index Columns, class... Arguments>
HONE_INLINE void run_tile(Index row, Index column, const Arguments&... arguments) {
  constexpr Index kRows = min(Rows, kTileRows);
  constexpr Index kColumns = min(Columns, kPanelColumns);
  constexpr Index kLastRows = (Rows - 1) % kTileRows + 1;
  constexpr Index kLastColumns = (Columns - 1) % kPanelColumns + 1;
  const bool low = kLastRows != kRows && row + kRows > Rows;
  const bool narrow = kLastColumns != kColumns && column + kColumns > Columns;
  const auto run =
      low ? (narrow ? Body<kLastRows, kLastColumns>::run : Body<kLastRows, kColumns>::run)
          : (narrow ? Body<kRows, kLastColumns>::run : Body<kRows, kColumns>::run);
  run(arguments...);
}

}  // namespace
