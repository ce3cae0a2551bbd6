// Packed GEMM. For each block of rows and block of panels, in either order:
//
//   for each block of the depth       the block of the output stays in L1 or L2
//     for each tile of rows           its slice of A stays in L1 while the panels pass
//       for each panel                register tile += A[rows, depth] * B[depth, panel]
//
// B is packed as [batch][panel][k][panel width]: once if it is constant, else a block of panels at
// a time, just before use. A is read where it lies, or from a copy of the block with kinder
// strides.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/copy.h"
#include "kernels/cpu/device/register_tile.h"

namespace {

constexpr Index kTiles = ceil_div(M, kTileRows);
constexpr Index kPanels = ceil_div(N, kPanelColumns);
constexpr Index kPaddedN = round_up(N, kLanes);
constexpr bool kOneDepthBlock = DEPTH_BLOCK >= K;

// A copied block is [row][k] with padded rows, or for a transposed A [tile][k][row].
constexpr Index kRowStride = A_TRANSPOSED != 0 ? 1 : COPY_INPUT != 0 ? COPY_ROW_STRIDE : K;
constexpr Index kDepthStride = A_TRANSPOSED == 0 ? 1 : COPY_INPUT != 0 ? kTileRows : M;
constexpr Index kTileStride = kTileRows * (COPY_INPUT != 0 ? COPY_ROW_STRIDE : kRowStride);

using Ahead = Lookahead<ROW_BLOCK>;

// Packs some panels of one B, the first of them at `packed`.
void pack_panels(const float* b, float* packed, Range panels) {
  // B is read along its rows either way.
  constexpr Index kSteps = B_TRANSPOSED != 0 ? K : 8;
  const Index first = panels.begin * kPanelColumns;
  for (Index begin = 0; begin < K; begin += kSteps) {
    for (Index column = first; column < min(panels.end * kPanelColumns, N); column += kLanes) {
      const Index panel = column / kPanelColumns * kPanelColumns;
      const Index width = panel_width<N>(panel);
      const Index lanes = lanes_at<N>(column);
      float* to = packed + (panel - first) * K + (column - panel);
      if constexpr (B_TRANSPOSED != 0) {
        for (Index k = 0; k < K; k += kLanes) {
          for_each_column<K>(b + column * K + k, lanes, lanes_at<K>(k),
                             [&](Index i, Vec values) { store(to + (k + i) * width, values); });
        }
      } else {
        for (Index k = begin; k < min(begin + kSteps, K); ++k) {
          store(to + k * width, load(b + k * N + column, lanes));
        }
      }
    }
  }
}

[[maybe_unused]] void pack_weights(const float* weights, float* packed, Index part, Index parts) {
  const Range batches = share_of(BATCH, part, parts);
  for (Index batch = batches.begin; batch < batches.end; ++batch) {
    pack_panels(weights + batch * K * N, packed + batch * K * kPaddedN, {0, kPanels});
  }
}

[[maybe_unused]] void copy_rows(const float* a, float* to, Range tiles) {
  for (Index tile = tiles.begin; tile < tiles.end; ++tile, to += kTileStride) {
    const Index row = tile * kTileRows;
    const Index rows = min(kTileRows, M - row);
    if constexpr (A_TRANSPOSED != 0) {
      for (Index k = 0; k < K; ++k) copy_floats(to + k * kTileRows, a + k * M + row, rows);
    } else {
      for (Index i = 0; i < rows; ++i) copy_floats(to + i * kRowStride, a + (row + i) * K, K);
    }
  }
}

template <Index Rows, Index Columns>
struct Product {
  __attribute__((noinline)) static void run(const float* a, const float* panel, Index k,
                                            Ahead ahead, const Output& output, Index at,
                                            Index column) {
    const Index depth = K % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, K - k);
    RegisterTile<Rows, Columns> tile;
    tile.template accumulate<kRowStride, kDepthStride>(a, panel, depth, ahead);
    tile.template write<N>(output, at, column, kOneDepthBlock || k == 0,
                           kOneDepthBlock || k + depth == K);
  }
};

// `a` and `b` point at the block's first tile and first panel.
HONE_INLINE void multiply_block(const float* a, const float* b, const Output& output, Index batch,
                                Range tiles, Range panels) {
  const Index count = panels.end - panels.begin;
  for (Index k = 0; k < K; k += DEPTH_BLOCK) {
    for (Index tile = 0; tile < tiles.end - tiles.begin; ++tile) {
      const Index row = (tiles.begin + tile) * kTileRows;
      for (Index panel = 0; panel < count; ++panel) {
        const Index column = (panels.begin + panel) * kPanelColumns;
        const Index width = panel_width<N>(column);
        const float* whole = b + panel * kPanelColumns * K;
        const float* next = k + DEPTH_BLOCK < K ? whole + (k + DEPTH_BLOCK) * width
                                                : whole + count * kPanelColumns * K;
        run_tile<Product, M, N>(row, column, a + tile * kTileStride + k * kDepthStride,
                                whole + k * width, k, Ahead::share(next, DEPTH_BLOCK * width, tile),
                                output, (batch * M + row) * N + column, column);
      }
    }
  }
}

void compute(const float* input, const float* weights, const Output& output, float* scratch,
             Index thread) {
  Index copied_rows = -1;
  Index packed_panels = -1;
  using Rows = Side<BATCH, kTiles, ROW_BLOCK>;
  using Columns = Side<1, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(thread, [&](Range units, Range panels) {
    const Index batch = units.begin / kTiles;
    const Range tiles = {units.begin - batch * kTiles, units.end - batch * kTiles};
    const float* a = scratch;
    if constexpr (COPY_INPUT == 0) {
      a = input + batch * M * K + tiles.begin * kTileStride;
    } else if (copied_rows != units.begin) {
      copied_rows = units.begin;
      copy_rows(input + batch * M * K, scratch, tiles);
    }
    const float* b = scratch + PANELS_AT;
    if constexpr (DYNAMIC == 0) {
      b = weights + (batch * kPaddedN + panels.begin * kPanelColumns) * K;
    } else if (packed_panels != batch * kPanels + panels.begin) {
      packed_panels = batch * kPanels + panels.begin;
      pack_panels(weights + batch * K * N, scratch + PANELS_AT, panels);
    }
    multiply_block(a, b, output, batch, tiles, panels);
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
