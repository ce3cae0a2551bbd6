// Winograd's three matrices for each axis, applied to a few vectors. Their entries are constants,
// so once the loops are unrolled the zeros cost nothing and the ones cost an addition.
#pragma once

#include "kernels/cpu/device/vector.h"

namespace {

template <Index Rows, Index Columns>
struct Matrix {
  static constexpr Index kRows = Rows;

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

  // Bit i is set if row or column i starts a mirrored pair.
  constexpr unsigned mirrored_pairs(bool of_rows) const {
    unsigned bits = 0;
    for (Index i = 0; i < (of_rows ? Rows : Columns); ++i) {
      if (of_rows ? row_mirrors_next(i) : column_mirrors_next(i)) bits |= 1U << i++;
    }
    return bits;
  }
};

// F(Tile, Taps) along one axis. An axis that is not transformed has F(1, 1), which only copies.
template <Index Tile, Index Taps>
struct Algorithm {
  static constexpr Index kTile = Tile;
  static constexpr Index kTaps = Taps;
  static constexpr Index kSpan = Tile + Taps - 1;

  Matrix<kSpan, kSpan> input;
  Matrix<kSpan, Taps> filter;
  Matrix<Tile, kSpan> output;
};

constexpr Algorithm<TILE_D, TAPS_D> kAlongDepth = {
    {{INPUT_MATRIX_D}}, {{FILTER_MATRIX_D}}, {{OUTPUT_MATRIX_D}}};
constexpr Algorithm<TILE_H, TAPS_H> kAlongHeight = {
    {{INPUT_MATRIX_H}}, {{FILTER_MATRIX_H}}, {{OUTPUT_MATRIX_H}}};
constexpr Algorithm<TILE_W, TAPS_W> kAlongWidth = {
    {{INPUT_MATRIX_W}}, {{FILTER_MATRIX_W}}, {{OUTPUT_MATRIX_W}}};
constexpr Index kSpanD = kAlongDepth.kSpan;
constexpr Index kSpanH = kAlongHeight.kSpan;
constexpr Index kSpanW = kAlongWidth.kSpan;
constexpr Index kPlanePoints = kSpanH * kSpanW;
constexpr Index kPoints = kSpanD * kPlanePoints;

// The sum of matrix[row][i] * values[i] for each i whose bit is not in `skipped`. It starts from a
// term whose factor is 1, if there is one, which saves a multiplication.
template <Index Rows, Index Span>
HONE_INLINE Vec weighted_sum(const Matrix<Rows, Span>& matrix, Index row, const Vec (&values)[Span],
                             unsigned skipped = 0) {
  Vec sum{};
  bool started = false;
  HONE_UNROLL for (Index pass = 0; pass < 2; ++pass) {
    HONE_UNROLL for (Index i = 0; i < Span; ++i) {
      const auto factor = static_cast<float>(matrix.at(row, i));
      if (factor == 0 || (skipped >> i & 1) != 0 || (factor == 1) != (pass == 0)) continue;
      sum = started ? sum + factor * values[i] : factor * values[i];
      started = true;
    }
  }
  return sum;
}

// Calls visit(row, its product with `in`) for each row of the matrix.
template <const auto& Of, Index Columns, class Visit>
HONE_INLINE void for_each_result(const Vec (&in)[Columns], Visit visit) {
  constexpr unsigned kPairs = Of.mirrored_pairs(true);
  constexpr unsigned kOddBits = 0xaaaa;
  HONE_UNROLL for (Index row = 0; row < Of.kRows; ++row) {
    if ((kPairs >> row & 1) != 0) {
      const Vec even = weighted_sum(Of, row, in, kOddBits);
      const Vec odd = weighted_sum(Of, row, in, ~kOddBits);
      visit(row, even + odd);
      visit((row + 1) % Of.kRows, even - odd);
    } else if ((kPairs << 1 >> row & 1) == 0) {
      visit(row, weighted_sum(Of, row, in));
    }
  }
}

template <const auto& Along>
constexpr auto kInputMatrix = Along.input;

template <const auto& Along, Index Span>
HONE_INLINE void transform_input(const Vec (&in)[Span], Vec (&out)[Span]) {
  for_each_result<kInputMatrix<Along>>(
      in, [&](Index row, Vec value) HONE_INLINED { out[row] = value; });
}

template <const auto& Along, Index Span, Index Tile>
HONE_INLINE void transform_output(const Vec (&in)[Span], Vec (&out)[Tile]) {
  constexpr unsigned kPairs = Along.output.mirrored_pairs(false);
  Vec for_even[Span];
  Vec for_odd[Span];
  HONE_UNROLL for (Index i = 0; i < Span; ++i) {
    const bool paired = (kPairs >> i & 1) != 0;
    for_even[i] = paired ? in[i] + in[(i + 1) % Span] : in[i];
    for_odd[i] = paired ? in[i] - in[(i + 1) % Span] : in[i];
  }
  HONE_UNROLL for (Index row = 0; row < Tile; ++row) {
    out[row] = weighted_sum(Along.output, row, row % 2 == 0 ? for_even : for_odd, kPairs << 1);
  }
}

using Wide = Vector<double>;

// Row `point` of the filter's matrix, applied to each of `Count` interleaved runs of taps.
template <const auto& Along, Index Taps, Index Count>
HONE_INLINE void transform_filter(Index point, const Wide (&in)[Taps], Wide (&out)[Count]) {
  for (Index i = 0; i < Count; ++i) {
    out[i] = Along.filter.at(point, 0) * in[i];
    HONE_UNROLL for (Index tap = 1; tap < Along.kTaps; ++tap) out[i] +=
        Along.filter.at(point, tap) * in[tap * Count + i];
  }
}

}  // namespace
