// GEMM with one level of Strassen's algorithm: each matrix is cut into quarters, and seven products
// of their sums give the four quarters of the result. For each block of rows and block of panels:
//
//   form the seven sums of A, unless they are there
//   for each panel, each of the seven and each tile of rows
//     register tile = A's sum * B's sum
//     keep it in scratch; after the seventh, add them up into the output
//
// Rows and columns count within a quarter, and what passes the matrix's edge is zero. B's sums are
// formed once, and packed as [panel][sum][step][panel width]. The columns' scales follow them, and
// then B as it was given, as [vector of columns][step]; see scales.h.
//
// The rows come in SAMPLES runs, such as images, and a row's partner is always of its own run.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/register_tile.h"
#include "kernels/cpu/strassen/scales.h"

namespace {

constexpr Index kSampleRows = M / SAMPLES;
constexpr Index kHalfSample = ceil_div(kSampleRows, 2);
constexpr Index kHalfM = SAMPLES * kHalfSample;
constexpr Index kHalfN = round_up(ceil_div(N, 2), kLanes);
constexpr Index kHalfK = ceil_div(K, 2);
constexpr Index kSums = 7;
constexpr Index kBlockRows = ROW_BLOCK * kTileRows;
constexpr Index kSumStride = kBlockRows * ROW_STRIDE;
constexpr Index kTileFloats = kTileRows * kPanelColumns;
constexpr Index kScalesAt = kSums * kHalfK * kHalfN;
constexpr Index kCeilingAt = kScalesAt + 2 * kHalfN;
constexpr Index kPlainAt = kCeilingAt + kLanes;

using Ahead = Lookahead<ROW_BLOCK>;

// Strassen's own formulas, which err less than Winograd's variant with fewer additions.
struct Quarters {
  Vec of[2][2];

  HONE_INLINE void store_as_left(float* to, Index stride) const {
    store_each(to, stride,
               {of[0][0] + of[1][1], of[1][0] + of[1][1], of[0][0], of[1][1], of[0][0] + of[0][1],
                of[1][0] - of[0][0], of[0][1] - of[1][1]});
  }
  HONE_INLINE void store_as_right(float* to, Index stride) const {
    store_each(to, stride,
               {of[0][0] + of[1][1], of[0][0], of[0][1] - of[1][1], of[1][0] - of[0][0], of[1][1],
                of[0][0] + of[0][1], of[1][0] + of[1][1]});
  }
  HONE_INLINE static Quarters of_products(const Vec (&p)[kSums]) {
    return {
        {{p[0] + p[3] + (p[6] - p[4]), p[2] + p[4]}, {p[1] + p[3], p[0] - p[1] + (p[2] + p[5])}}};
  }

  HONE_INLINE static void store_each(float* to, Index stride, const Vec (&sums)[kSums]) {
    HONE_UNROLL for (Index i = 0; i < kSums; ++i) store(to + i * stride, sums[i]);
  }
};

// Copies B, and finds its columns' scales and the rows' ceiling. A column that is not finite gets a
// scale of NaN.
HONE_INLINE void pack_plain(const Given* b, Weight* packed) {
  Ints largest_scale = magnitude_of(splat(1.0F));
  for (Index column = 0; column < 2 * kHalfN; column += kLanes) {
    Ints most{};
    for (Index k = 0; k < K; ++k) {
      Vec weights{};
      for (Index n = column; n < min(N, column + kLanes); ++n)
        weights[n - column] = read(b + (B_TRANSPOSED != 0 ? n * K + k : k * N + n));
      store(packed + kPlainAt + column * K + k * kLanes, weights);
      most = larger(most, magnitude_of(weights));
    }
    // The scale is that of the sum of the magnitudes, which is what an output's bound goes by.
    const Vec unit = scale_of(most & (most < kInfinityBits));
    Vec total{};
    for (Index k = 0; k < K; ++k)
      total += as<Vec>(magnitude_of(load(packed + kPlainAt + column * K + k * kLanes))) *
               inverse_of(unit);
    const Vec scale = scale_of(magnitude_of(total * unit) & (most < kInfinityBits));
    largest_scale = larger(largest_scale, magnitude_of(scale));
    store(packed + kScalesAt + column, most < kInfinityBits ? scale : splat(__builtin_nanf("")));
  }
  store(packed + kCeilingAt, 0x1p120F / as<Vec>(largest_of_lanes(largest_scale)));
}

void pack_weights(const Given* b, Weight* packed, const Parameters&, Index, Index) {
  pack_plain(b, packed);
  const auto scaled = [&](Index k, Index column) {
    const Vec scale = load(packed + kScalesAt + column);
    const Vec weights = k < K ? load(packed + kPlainAt + column * K + k * kLanes) : Vec{};
    return scale > 0 ? weights * inverse_of(scale) : Vec{};
  };
  for (Index column = 0; column < kHalfN; column += kLanes) {
    const Index panel = column / kPanelColumns * kPanelColumns;
    const Index width = panel_width<kHalfN>(panel);
    for (Index step = 0; step < kHalfK; ++step) {
      const Quarters quarters = {
          {{scaled(step, column), scaled(step, kHalfN + column)},
           {scaled(kHalfK + step, column), scaled(kHalfK + step, kHalfN + column)}}};
      quarters.store_as_right(packed + panel * kSums * kHalfK + step * width + column - panel,
                              kHalfK * width);
    }
  }
}

// The row of the whole matrix that a quarter's `row` stands for in the upper or the lower `half`,
// or -1 if a run of odd length has none there.
constexpr Index whole_row(Index row, Index half) {
  const Index within = (SAMPLES == 1 ? row : row % kHalfSample) + half * kHalfSample;
  if (kSampleRows % 2 != 0 && within >= kSampleRows) return -1;
  return (SAMPLES == 1 ? 0 : row / kHalfSample * kSampleRows) + within;
}

// Of A. A pointwise convolution with a stride reads only some of its pixels.
constexpr Index source_row(Index row) {
#ifdef STRIDE_W
  if constexpr (IN_PIXELS != OUT_PIXELS) {
    const Index z = row / OUT_PIXELS * IN_D + row / (OUT_H * OUT_W) % OUT_D * STRIDE_D;
    return (z * IN_H + row / OUT_W % OUT_H * STRIDE_H) * IN_W + row % OUT_W * STRIDE_W;
  }
#endif
  return row;
}

// `scales` gets two for each row: its upper half's and its lower's. True if any is kNeedsPlainSums.
__attribute__((noinline)) bool sum_rows(const float* a, int ceiling, Range rows, float* to,
                                        float* scales) {
  bool needs_plain_sums = false;
  const auto source = [&](Index row, Index half) HONE_INLINED {
    return a + source_row(max(0, whole_row(row, half))) * IN_PITCH;
  };
  for (Index at = 0; at < 2 * (rows.end - rows.begin); at += 2 * kTileRows) {
    // The scales of a few rows come first, so that their reductions overlap.
    const Index end = min(at + 2 * kTileRows, 2 * (rows.end - rows.begin));
    for (Index i = at; i < end; ++i) {
      const Index row = rows.begin + i / 2;
      scales[i] = whole_row(row, i % 2) < 0 ? 0 : scale_of_row<K>(source(row, i % 2), ceiling);
      needs_plain_sums |= scales[i] < 0;
    }
    for (Index i = at; i < end; i += 2, to += ROW_STRIDE) {
      const float* halves[] = {source(rows.begin + i / 2, 0), source(rows.begin + i / 2, 1)};
      const Vec factors[] = {inverse_of(splat(scales[i])), inverse_of(splat(scales[i + 1]))};
      const bool counts[] = {scales[i] > 0, scales[i + 1] > 0};
      const auto scaled = [&](Index half, Index k, Index lanes) HONE_INLINED {
        return counts[half] ? load(halves[half] + k, lanes) * factors[half] : Vec{};
      };
      for (Index step = 0; step < kHalfK; step += kLanes) {
        const Index left = lanes_at<kHalfK>(step);
        const Index right = K % 2 == 0 ? left : min(kLanes, K - kHalfK - step);
        const Quarters quarters = {{{scaled(0, step, left), scaled(0, kHalfK + step, right)},
                                    {scaled(1, step, left), scaled(1, kHalfK + step, right)}}};
        quarters.store_as_left(to + step, kSumStride);
      }
    }
  }
  return needs_plain_sums;
}

template <Index Rows, Index Columns>
struct TileProduct {
  __attribute__((noinline)) static void run(const float* a, const float* panel, Ahead ahead,
                                            float* product) {
    RegisterTile<Rows, Columns> tile;
    tile.template accumulate<ROW_STRIDE, 1>(a, panel, kHalfK, ahead);
    tile.settle();
    tile.for_each([&](Vec& sum, Index row, Index column)
                      HONE_INLINED { store(product + row * kPanelColumns + column, sum); });
  }
};

// Calls visit(row in the tile, column in it) for each vector of the tile at `row` and `column`.
template <class Visit>
HONE_INLINE void for_each_vector(Index row, Index column, Visit visit) {
  for (Index i = 0; i < min(kTileRows, kHalfM - row); ++i) {
    for (Index j = 0; j < panel_width<kHalfN>(column); j += kLanes) visit(i, j);
  }
}

// Each of the first four products of a tile asks for one quarter's lines.
HONE_INLINE void claim_quarter(const Output& output, Index row, Index column, Index quarter) {
  const Index first =
      max(0, whole_row(row, quarter / 2)) * OUT_PITCH + quarter % 2 * kHalfN + column;
  for_each_vector(row, column, [&](Index i, Index j) HONE_INLINED {
    __builtin_prefetch(static_cast<float*>(output.values) + first + i * OUT_PITCH + j, 1, 2);
  });
}

__attribute__((noinline)) void write_tile(const float* products, const Output output, Index row,
                                          Index column, const float* row_scales,
                                          const float* column_scales) {
  for_each_vector(row, column, [&](Index i, Index j) HONE_INLINED {
    Vec each[kSums];
    HONE_UNROLL for (Index sum = 0; sum < kSums; ++sum) each[sum] =
        load(products + sum * kTileFloats + i * kPanelColumns + j);
    const Quarters quarters = Quarters::of_products(each);
    HONE_UNROLL for (Index quarter = 0; quarter < 4; ++quarter) {
      const Index m = whole_row(row + i, quarter / 2);
      const Index n = quarter % 2 * kHalfN + column + j;
      if ((kSampleRows % 2 != 0 && m < 0) || (2 * kHalfN != N && n >= N)) continue;
      const Index lanes = lanes_at<N>(n);
      const Vec scale = row_scales[2 * i + quarter / 2] * load(column_scales + n);
      put(finish(quarters.of[quarter / 2][quarter % 2] * scale, output, m * OUT_PITCH + n, n,
                 lanes),
          output, m * OUT_PITCH + n, lanes);
    }
  });
}

// Plain sums for row `m` of the whole matrix, in both halves of `columns`.
__attribute__((noinline)) void redo_row(const float* a, const float* plain, const Output output,
                                        Index m, Range columns) {
  constexpr Index kChains = 8;
  a += source_row(m) * IN_PITCH;
  for (Index at = 2 * columns.begin; at < 2 * columns.end; at += kLanes) {
    const Index n = at / kLanes % 2 * kHalfN + at / (2 * kLanes) * kLanes;
    if (n >= N) continue;
    Vec sums[kChains] = {};
    for (Index k = 0; k < K; k += kChains) {
      HONE_UNROLL for (Index i = 0; i < kChains; ++i) {
        if (k + i < K) sums[i] += read(a + k + i) * load(plain + n * K + (k + i) * kLanes);
      }
    }
    HONE_UNROLL for (Index i = 1; i < kChains; ++i) sums[0] += sums[i];
    put(finish(sums[0], output, m * OUT_PITCH + n, n, lanes_at<N>(n)), output, m * OUT_PITCH + n,
        lanes_at<N>(n));
  }
}

HONE_INLINE void multiply_panel(const float* a, const float* packed, float* products,
                                const float* scales, const Output& output, Range tiles,
                                Index column) {
  const float* b = packed + column * kSums * kHalfK;
  const Index floats = kHalfK * panel_width<kHalfN>(column);
  for (Index sum = 0; sum < kSums; ++sum, a += kSumStride, b += floats) {
    for (Index tile = 0; tile < tiles.end - tiles.begin; ++tile) {
      const Index row = (tiles.begin + tile) * kTileRows;
      float* own = products + tile * kSums * kTileFloats;
      if (PREFETCH != 0 && sum < 4) claim_quarter(output, row, column, sum);
      run_tile<TileProduct, kHalfM, kHalfN>(row, column, a + tile * kTileRows * ROW_STRIDE, b,
                                            Ahead::share(b + floats, floats, tile),
                                            own + sum * kTileFloats);
      if (sum == kSums - 1)
        write_tile(own, output, row, column, scales + 2 * tile * kTileRows, packed + kScalesAt);
    }
  }
}

void compute(const Input* input, const void* weights, const Output& output, float* scratch,
             Index task) {
  const auto* packed = static_cast<const float*>(weights);
  float* products = scratch + kSums * kSumStride;
  float* scales = products + ROW_BLOCK * kSums * kTileFloats;
  Index held_rows = -1;
  bool needs_plain_sums = false;
  using Rows = Side<1, ceil_div(kHalfM, kTileRows), ROW_BLOCK>;
  using Columns = Side<1, ceil_div(kHalfN, kPanelColumns), COLUMN_BLOCK>;
  for_each_block<Rows, Columns, true>(task, [&](Range tiles, Range panels) {
    const Range rows = {tiles.begin * kTileRows, min(tiles.end * kTileRows, kHalfM)};
    if (held_rows != tiles.begin) {
      held_rows = tiles.begin;
      needs_plain_sums =
          sum_rows(input, magnitude_of(load(packed + kCeilingAt))[0], rows, scratch, scales);
    }
    for (Index panel = panels.begin; panel < panels.end; ++panel)
      multiply_panel(scratch, packed, products, scales, output, tiles, panel * kPanelColumns);
    for (Index i = 0; needs_plain_sums && i < 2 * (rows.end - rows.begin); ++i) {
      if (scales[i] >= 0) continue;
      redo_row(input, packed + kPlainAt, output, whole_row(rows.begin + i / 2, i % 2),
               {panels.begin * kPanelColumns, min(panels.end * kPanelColumns, kHalfN)});
    }
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
