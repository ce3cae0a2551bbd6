// The register tile's sums for Arm's matrix instructions, which multiply two steps of two
// rows by two columns. So two rows of a panel are interleaved once packed, and a vector of sums is
// a square until the reduction ends:
//
//   panel   | c0 c1 c2 c3 |   becomes   | c0 c0' c1 c1' |      sums   | r0c0 r0c1 r1c0 r1c1 |
//           | c0'c1'c2'c3'|             | c2 c2' c3 c3' |             | r0c2 r0c3 r1c2 r1c3 |
#pragma once

#include "kernels/cpu/device/arithmetic.h"
#include "kernels/cpu/device/shuffles.h"

namespace {

constexpr bool kPairsRows = PAIRS_ROWS != 0;

// Finishes a packed run of `steps`, whose rows are `width` apart. An odd last one stays as it is.
HONE_INLINE void pair_steps(Weight* words, Index width, Index steps) {
  for (; kPairsRows && steps > 1; steps -= 2, words += 2 * width) {
    const Uints first = load_units(words, 0, kLanes);
    const Uints second = load_units(words + width, 0, kLanes);
    store_units(words, shuffle<Zip<0>>(first, second));
    store_units(words + width, shuffle<Zip<1>>(first, second));
  }
}

#if PAIRS_ROWS
template <Index Rows, Index Vectors>
struct RowPairs {
  static constexpr Index kPairs = ceil_div(Rows, 2);
  static constexpr Index kWidth = Vectors * kLanes;

  Uints squares[kPairs][Vectors][2];

  HONE_INLINE RowPairs() {
    HONE_UNROLL for (Index i = 0; i < kPairs * Vectors * 2; ++i)
        squares[i / 2 / Vectors][i / 2 % Vectors][i % 2] = Uints{};
  }

  HONE_INLINE static Uints multiply(Uints rows, Uints columns, Uints square) {
    if constexpr (kFloatSums) return neon::multiply_bf16_matrices(rows, columns, square);
    return neon::multiply_matrices<kSignedBytes>(rows, columns, square);
  }

  // Adds 1, 2 or 4 steps. An odd last row is paired with itself.
  template <Index Steps, Index RowStride>
  HONE_INLINE void add(const Word* input, const Weight* panel) {
    Uints rows[kPairs][2];
    HONE_UNROLL for (Index pair = 0; pair < kPairs; ++pair) {
      const auto row = [&](Index number) HONE_INLINED {
        return load_lanes(input + min(number, Rows - 1) * RowStride, Steps);
      };
      rows[pair][0] = shuffle<Join<0>>(row(2 * pair), row(2 * pair + 1));
      rows[pair][1] = shuffle<Join<1>>(row(2 * pair), row(2 * pair + 1));
    }
    constexpr Index kColumnPairs = ceil_div(Steps, 2) * Vectors * 2;
    HONE_UNROLL for (Index at = 0; at < kColumnPairs; ++at) {
      const Index later = at / (2 * Vectors);
      const Index v = at / 2 % Vectors;
      const Index half = at % 2;
      // GCC 14 would pair these loads before it allocates registers, and then spill a square.
      auto columns = neon::load_unpaired<Uints>(
          panel + (Steps > 1 ? 2 * later + half : 0) * kWidth + v * kLanes);
      if constexpr (Steps == 1)
        columns = half == 0 ? shuffle<Zip<0>>(columns, Uints{}) : shuffle<Zip<1>>(columns, Uints{});
      HONE_UNROLL for (Index pair = 0; pair < kPairs; ++pair) squares[pair][v][half] =
          multiply(rows[pair][later], columns, squares[pair][v][half]);
    }
  }

  HONE_INLINE Uints sums(Index row, Index v) const {
    const auto& [left, right] = squares[row / 2][v];
    return row % 2 == 0 ? shuffle<Join<0>>(left, right) : shuffle<Join<1>>(left, right);
  }
};
#endif

}  // namespace
