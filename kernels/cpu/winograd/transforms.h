// Winograd's three matrices for each axis, applied to a few vectors. Their entries are constants,
// so once the loops are unrolled the zeros cost nothing and the ones cost an addition.
//
// For 8-bit types the entries are whole numbers, and the outputs come out DIVISOR times too large.
// Inputs and filters are transformed in int16, and the products in int32. All of it wraps, and the
// host offers only tiles whose results fit.
#pragma once

#include "kernels/cpu/device/arithmetic.h"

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

using Shorts = Vector<unsigned short, 2 * kLanes>;

// A matrix's entry in the type of a vector's lanes.
template <class V>
HONE_INLINE auto factor_for(double entry) {
  using Lane = decltype(+V{}[0]);
  return static_cast<Either<sizeof(V{}[0]) == 2, unsigned short, Lane>>(
      static_cast<Either<kFloatSums, double, int>>(entry));
}

// The sum of matrix[row][i] * values[i] for each i whose bit is not in `skipped`. It starts from a
// term whose factor is 1, if there is one, which saves a multiplication.
template <Index Rows, Index Span, class V>
HONE_INLINE V weighted_sum(const Matrix<Rows, Span>& matrix, Index row, const V (&values)[Span],
                           unsigned skipped = 0) {
  V sum{};
  bool started = false;
  HONE_UNROLL for (Index pass = 0; pass < 2; ++pass) {
    HONE_UNROLL for (Index i = 0; i < Span; ++i) {
      const auto factor = factor_for<V>(matrix.at(row, i));
      if (factor == 0 || (skipped >> i & 1) != 0 || (factor == 1) != (pass == 0)) continue;
      sum = started ? sum + factor * values[i] : factor * values[i];
      started = true;
    }
  }
  return sum;
}

// Calls visit(row, its product with `in`) for each row of the matrix.
template <const auto& Of, Index Columns, class V, class Visit>
HONE_INLINE void for_each_result(const V (&in)[Columns], Visit visit) {
  constexpr unsigned kPairs = Of.mirrored_pairs(true);
  constexpr unsigned kOddBits = 0xaaaa;
  HONE_UNROLL for (Index row = 0; row < Of.kRows; ++row) {
    if ((kPairs >> row & 1) != 0) {
      const V even = weighted_sum(Of, row, in, kOddBits);
      const V odd = weighted_sum(Of, row, in, ~kOddBits);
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
HONE_INLINE void transform_input(const Words (&in)[Span], Words (&out)[Span]) {
  using Values = Either<kFloatSums, Vec, Shorts>;
  Values values[Span];
  HONE_UNROLL for (Index i = 0; i < Span; ++i) values[i] = as<Values>(in[i]);
  for_each_result<kInputMatrix<Along>>(
      values, [&](Index row, Values value) HONE_INLINED { out[row] = as<Words>(value); });
}

template <const auto& Along, Index Span, Index Tile>
HONE_INLINE void transform_output(const Sums (&in)[Span], Sums (&out)[Tile]) {
  constexpr unsigned kPairs = Along.output.mirrored_pairs(false);
  Sums for_even[Span];
  Sums for_odd[Span];
  HONE_UNROLL for (Index i = 0; i < Span; ++i) {
    const bool paired = (kPairs >> i & 1) != 0;
    for_even[i] = paired ? in[i] + in[(i + 1) % Span] : in[i];
    for_odd[i] = paired ? in[i] - in[(i + 1) % Span] : in[i];
  }
  HONE_UNROLL for (Index row = 0; row < Tile; ++row) {
    out[row] = weighted_sum(Along.output, row, row % 2 == 0 ? for_even : for_odd, kPairs << 1);
  }
}

// Modulo 2^32. Each of Newton's steps doubles the bits that are right, from three.
constexpr Uint inverse_of(Uint odd) {
  Uint inverse = odd;
  for (int step = 0; step < 4; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

// Divides by DIVISOR. Its odd part leaves no remainder, so that costs none of the range.
HONE_INLINE Sums undo_scaling(Sums sums) {
  if constexpr (DIVISOR == 1) return sums;
  constexpr int kTwos = __builtin_ctz(DIVISOR);
  constexpr Uint kInverse = inverse_of(DIVISOR >> kTwos);
  return as<Sums>(as<Ints>(as<Uints>(sums) * kInverse) >> kTwos);
}

// Weights while they are transformed. Floats are in float64, so that they are rounded only once.
using Wide = Either<kFloatSums, Vector<double>, Shorts>;

// Row `point` of the filter's matrix, applied to each of `Count` interleaved runs of taps.
template <const auto& Along, Index Taps, Index Count>
HONE_INLINE void transform_filter(Index point, const Wide (&in)[Taps], Wide (&out)[Count]) {
  for (Index i = 0; i < Count; ++i) {
    out[i] = factor_for<Wide>(Along.filter.at(point, 0)) * in[i];
    HONE_UNROLL for (Index tap = 1; tap < Along.kTaps; ++tap) out[i] +=
        factor_for<Wide>(Along.filter.at(point, tap)) * in[tap * Count + i];
  }
}

}  // namespace
