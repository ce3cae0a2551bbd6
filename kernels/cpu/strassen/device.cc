// GEMM with one level of Strassen's algorithm: each matrix is cut into quarters, and seven products
// of their sums give the four quarters of the result. For each block of rows and block of panels:
//
//   form the seven sums of A, unless they are there
//   for each panel, each of the seven and each tile of rows
//     register tile = A's sum * B's sum
//     keep it in scratch; after the seventh, add them up into the output
//
// Rows and columns count within a quarter, and what passes the matrix's edge is zero. B's sums are
// formed once, and packed as [panel][sum][step][panel width].
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/register_tile.h"

namespace {

constexpr Index kHalfM = ceil_div(M, 2);
constexpr Index kHalfN = round_up(ceil_div(N, 2), kLanes);
constexpr Index kHalfK = ceil_div(K, 2);
constexpr Index kSums = 7;
constexpr Index kBlockRows = ROW_BLOCK * kTileRows;
constexpr Index kSumStride = kBlockRows * ROW_STRIDE;
constexpr Index kTileFloats = kTileRows * kPanelColumns;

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

void pack_weights(const Given* b, Weight* packed, const Parameters&, Index, Index) {
  for (Index column = 0; column < kHalfN; column += kLanes) {
    const Index panel = column / kPanelColumns * kPanelColumns;
    const Index width = panel_width<kHalfN>(panel);
    for (Index step = 0; step < kHalfK; ++step) {
      Quarters quarters = {};
      for (Index at = 0; at < 4 * kLanes; ++at) {
        const Index k = at / kLanes / 2 * kHalfK + step;
        const Index n = at / kLanes % 2 * kHalfN + column + at % kLanes;
        if (k < K && n < N)
          quarters.of[at / kLanes / 2][at / kLanes % 2][at % kLanes] =
              read(b + (B_TRANSPOSED != 0 ? n * K + k : k * N + n));
      }
      quarters.store_as_right(packed + panel * kSums * kHalfK + step * width + column - panel,
                              kHalfK * width);
    }
  }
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

__attribute__((noinline)) void sum_rows(const float* a, float* to, Range rows) {
  for (Index row = rows.begin; row < rows.end; ++row, to += ROW_STRIDE) {
    const bool has_lower = M % 2 == 0 || row + kHalfM < M;
    const float* upper = a + source_row(row) * K;
    const float* lower = a + source_row(has_lower ? row + kHalfM : row) * K;
    for (Index step = 0; step < kHalfK; step += kLanes) {
      const Index left = lanes_at<kHalfK>(step);
      const Index right = K % 2 == 0 ? left : min(kLanes, K - kHalfK - step);
      const auto below = [&](Index at, Index lanes)
                             HONE_INLINED { return has_lower ? load(lower + at, lanes) : Vec{}; };
      const Quarters quarters = {{{load(upper + step, left), load(upper + kHalfK + step, right)},
                                  {below(step, left), below(kHalfK + step, right)}}};
      quarters.store_as_left(to + step, kSumStride);
    }
  }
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
  const Index first = (quarter / 2 * kHalfM + row) * N + quarter % 2 * kHalfN + column;
  for_each_vector(row, column, [&](Index i, Index j) HONE_INLINED {
    __builtin_prefetch(static_cast<float*>(output.values) + first + i * N + j, 1, 2);
  });
}

__attribute__((noinline)) void write_tile(const float* products, const Output output, Index row,
                                          Index column) {
  for_each_vector(row, column, [&](Index i, Index j) HONE_INLINED {
    Vec each[kSums];
    HONE_UNROLL for (Index sum = 0; sum < kSums; ++sum) each[sum] =
        load(products + sum * kTileFloats + i * kPanelColumns + j);
    const Quarters quarters = Quarters::of_products(each);
    HONE_UNROLL for (Index quarter = 0; quarter < 4; ++quarter) {
      const Index m = quarter / 2 * kHalfM + row + i;
      const Index n = quarter % 2 * kHalfN + column + j;
      if ((M % 2 != 0 && m >= M) || (2 * kHalfN != N && n >= N)) continue;
      const Index lanes = lanes_at<N>(n);
      put(finish(quarters.of[quarter / 2][quarter % 2], output, m * N + n, n, lanes), output,
          m * N + n, lanes);
    }
  });
}

HONE_INLINE void multiply_panel(const float* a, const float* b, float* products,
                                const Output& output, Range tiles, Index column) {
  const Index floats = kHalfK * panel_width<kHalfN>(column);
  for (Index sum = 0; sum < kSums; ++sum, a += kSumStride, b += floats) {
    for (Index tile = 0; tile < tiles.end - tiles.begin; ++tile) {
      const Index row = (tiles.begin + tile) * kTileRows;
      float* own = products + tile * kSums * kTileFloats;
      if (PREFETCH != 0 && sum < 4) claim_quarter(output, row, column, sum);
      run_tile<TileProduct, kHalfM, kHalfN>(row, column, a + tile * kTileRows * ROW_STRIDE, b,
                                            Ahead::share(b + floats, floats, tile),
                                            own + sum * kTileFloats);
      if (sum == kSums - 1) write_tile(own, output, row, column);
    }
  }
}

void compute(const Input* input, const void* weights, const Output& output, float* scratch,
             Index thread) {
  Index held_rows = -1;
  using Rows = Side<1, ceil_div(kHalfM, kTileRows), ROW_BLOCK>;
  using Columns = Side<1, ceil_div(kHalfN, kPanelColumns), COLUMN_BLOCK>;
  for_each_block<Rows, Columns, true>(thread, [&](Range tiles, Range panels) {
    if (held_rows != tiles.begin) {
      held_rows = tiles.begin;
      sum_rows(input, scratch, {tiles.begin * kTileRows, min(tiles.end * kTileRows, kHalfM)});
    }
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const Index column = panel * kPanelColumns;
      multiply_panel(scratch, static_cast<const float*>(weights) + column * kSums * kHalfK,
                     scratch + kSums * kSumStride, output, tiles, column);
    }
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
