// Winograd's three matrices, applied to a few vectors. Their entries are constants, so once the
// loops are unrolled the zeros cost nothing and the ones cost an addition.
#pragma once

#include "kernels/cpu/device/vector.h"

namespace {

constexpr Index kTile = TILE;
constexpr Index kFilter = 3;
constexpr Index kSpan = kTile + kFilter - 1;  // Inputs along one side of a tile.

template <Index Rows, Index Columns>
struct Matrix {
  double entries[Rows * Columns];

  constexpr double at(Index row, Index column) const { return entries[row * Columns + column]; }

  // Opposite points p and -p give neighbouring rows, or columns, that differ only in the sign of
  // every other entry. Such a pair shares its even and its odd half.
  constexpr bool row_mirrors_next(Index row) const {
    bool mirrored = row >= 0 && row + 1 < Rows;
    for (Index i = 0; mirrored && i < Columns; ++i) {
      mirrored = at(row + 1, i) == (i % 2 == 0 ? at(row, i) : -at(row, i));
    }
    return mirrored;
  }
  constexpr bool column_mirrors_next(Index column) const {
    bool mirrored = column >= 0 && column + 1 < Columns;
    for (Index i = 0; mirrored && i < Rows; ++i) {
      mirrored = at(i, column + 1) == (i % 2 == 0 ? at(i, column) : -at(i, column));
    }
    return mirrored;
  }
};

constexpr Matrix<kSpan, kSpan> kInputMatrix = {{INPUT_MATRIX}};
constexpr Matrix<kSpan, kFilter> kFilterMatrix = {{FILTER_MATRIX}};
constexpr Matrix<kTile, kSpan> kOutputMatrix = {{OUTPUT_MATRIX}};

// Bit i is set if row or column i starts a mirrored pair.
constexpr unsigned mirrored_pairs(bool of_input) {
  unsigned bits = 0;
  for (Index i = 0; i < kSpan; ++i) {
    const bool starts =
        of_input ? kInputMatrix.row_mirrors_next(i) : kOutputMatrix.column_mirrors_next(i);
    if (starts) bits |= 1U << i++;
  }
  return bits;
}

// The sum of matrix[row][i] * values[i] for each i whose bit is not in `skipped`. It starts from a
// term whose factor is 1, if there is one, which saves a multiplication.
template <Index Rows>
HONE_INLINE Vec weighted_sum(const Matrix<Rows, kSpan>& matrix, Index row,
                             const Vec (&values)[kSpan], unsigned skipped = 0) {
  Vec sum{};
  bool started = false;
  HONE_UNROLL for (Index pass = 0; pass < 2; ++pass) {
    HONE_UNROLL for (Index i = 0; i < kSpan; ++i) {
      const auto factor = static_cast<float>(matrix.at(row, i));
      if (factor == 0 || (skipped >> i & 1) != 0 || (factor == 1) != (pass == 0)) continue;
      sum = started ? sum + factor * values[i] : factor * values[i];
      started = true;
    }
  }
  return sum;
}

HONE_INLINE void transform_input(const Vec (&in)[kSpan], Vec (&out)[kSpan]) {
  constexpr unsigned kPairs = mirrored_pairs(true);
  constexpr unsigned kOddBits = 0xaaaa;
  HONE_UNROLL for (Index row = 0; row < kSpan; ++row) {
    if ((kPairs >> row & 1) != 0) {
      const Vec even = weighted_sum(kInputMatrix, row, in, kOddBits);
      const Vec odd = weighted_sum(kInputMatrix, row, in, ~kOddBits);
      out[row] = even + odd;
      out[(row + 1) % kSpan] = even - odd;
    } else if ((kPairs << 1 >> row & 1) == 0) {
      out[row] = weighted_sum(kInputMatrix, row, in);
    }
  }
}

HONE_INLINE void transform_output(const Vec (&in)[kSpan], Vec (&out)[kTile]) {
  constexpr unsigned kPairs = mirrored_pairs(false);
  Vec for_even[kSpan];
  Vec for_odd[kSpan];
  HONE_UNROLL for (Index i = 0; i < kSpan; ++i) {
    const bool paired = (kPairs >> i & 1) != 0;
    for_even[i] = paired ? in[i] + in[(i + 1) % kSpan] : in[i];
    for_odd[i] = paired ? in[i] - in[(i + 1) % kSpan] : in[i];
  }
  HONE_UNROLL for (Index row = 0; row < kTile; ++row) {
    out[row] = weighted_sum(kOutputMatrix, row, row % 2 == 0 ? for_even : for_odd, kPairs << 1);
  }
}

}  // namespace
