// Packed GEMM. For each block of rows and block of panels, in either order:
//
//   for each block of the depth       the block of the output stays in L1 or L2
//     for each tile of rows           its slice of A stays in L1 while the panels pass
//       for each panel                register tile += A[rows, depth] * B[depth, panel]
//
// B is packed as [batch][panel][step, then offsets][panel width]: once if it is constant, else a
// block of panels at a time, just before use. A is read where it lies, or from a copy of the block
// that is converted to words, has kinder strides, and is scaled if the workload says so.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/copy.h"
#include "kernels/cpu/device/corrections.h"
#include "kernels/cpu/device/register_tile.h"

namespace {

constexpr Index kTiles = ceil_div(M, kTileRows);
constexpr Index kPanels = ceil_div(N, kPanelColumns);
constexpr Index kPaddedN = round_up(N, kLanes);
constexpr Index kUnits = units_of(K);
constexpr Index kSteps = words_of(K);
constexpr Index kPanelRows = kSteps + (kHasOffsets ? 1 : 0);
constexpr bool kOneDepthBlock = DEPTH_BLOCK >= kSteps;

// A copied block is [row][step] with padded rows, or for a transposed A [tile][step][row].
constexpr Index kRowStride = A_TRANSPOSED != 0 ? 1
                             : COPY_INPUT != 0 ? COPY_ROW_STRIDE
                                               : words_of(IN_PITCH);
constexpr Index kDepthStride = A_TRANSPOSED == 0 ? 1 : COPY_INPUT != 0 ? kTileRows : M;
constexpr Index kTileStride = kTileRows * (COPY_INPUT != 0 ? COPY_ROW_STRIDE : kRowStride);

using Ahead = Lookahead<ROW_BLOCK>;

// Packs some steps of the vector of columns at `column`, whose rows in `to` are `width` apart.
HONE_INLINE void pack_columns(const Given* b, Weight* to, Index width, Index column, Range steps,
                              const Parameters& parameters) {
  const Index lanes = lanes_at<N>(column);
  const auto pack = [&](Index step, auto unit) HONE_INLINED {
    store_units(to + step * width, pack_words(K - step * kPerWord, column, parameters, unit));
  };
  if constexpr (B_TRANSPOSED != 0) {
    for (Index first = 0; first < kUnits; first += kLanes) {
      Uints block[kLanes];
      load_columns<B_PITCH>(b + column * B_PITCH + first, lanes, lanes_at<kUnits>(first), block);
      HONE_UNROLL for (Index at = 0; at < kLanes; at += kUnitsPerWord) {
        if (at >= lanes_at<kUnits>(first)) break;
        pack((first + at) / kUnitsPerWord, [&](Index i) HONE_INLINED { return block[at + i]; });
      }
    }
  } else {
    for (Index step = steps.begin; step < steps.end; ++step) {
      pack(step, [&](Index i) HONE_INLINED {
        return load_units(b + (step * kUnitsPerWord + i) * B_PITCH + column, 0, lanes);
      });
    }
  }
  if (steps.end < kSteps) return;
  if constexpr (kHasOffsets) pack_offsets(to + kSteps * width, to, width, K, column, parameters);
  pair_steps(to, width, kSteps);
}

// Packs some panels of one B, the first of them at `packed`.
void pack_panels(const Given* b, Weight* packed, Range panels, const Parameters& parameters) {
  // B is read along its rows either way.
  constexpr Index kAtOnce = B_TRANSPOSED != 0 ? kSteps : 8 / kUnitsPerWord;
  const Index first = panels.begin * kPanelColumns;
  for (Index begin = 0; begin < kSteps; begin += kAtOnce) {
    for (Index column = first; column < min(panels.end * kPanelColumns, N); column += kLanes) {
      const Index panel = column / kPanelColumns * kPanelColumns;
      pack_columns(b, packed + (panel - first) * kPanelRows + (column - panel),
                   panel_width<N>(panel), column, {begin, min(begin + kAtOnce, kSteps)},
                   parameters);
    }
  }
}

[[maybe_unused]] void pack_weights(const Given* weights, Weight* packed,
                                   const Parameters& parameters, Index part, Index parts) {
  const Range batches = share_of(BATCH, part, parts);
  for (Index batch = batches.begin; batch < batches.end; ++batch) {
    pack_panels(weights + batch * B_MATRIX, packed + batch * kPanelRows * kPaddedN, {0, kPanels},
                parameters);
  }
}

template <class T>
HONE_INLINE void copy_scaled(T* to, const Input* row, const float* factors) {
  for (Index k = 0; k < K; k += kLanes) {
    const Index lanes = lanes_at<K>(k);
    store(to + k,
          as<Vector<T>>(load_floats<kInputType>(row + k, 0, lanes) * load(factors + k, lanes)));
  }
}

[[maybe_unused]] void copy_rows(const Input* a, Word* to, Range tiles, const Output& output) {
  const Parameters& parameters = *output.parameters;
  for (Index tile = tiles.begin; tile < tiles.end; ++tile, to += kTileStride) {
    const Index row = tile * kTileRows;
    const Index rows = min(kTileRows, M - row);
    if constexpr (A_TRANSPOSED != 0) {
      for (Index k = 0; k < K; ++k)
        stage_words(to + k * kTileRows, a + k * M, row, rows, parameters);
    } else if constexpr (SCALES_INPUT != 0) {
      for (Index i = 0; i < rows; ++i) {
        copy_scaled(to + i * kRowStride, a + (row + i) * IN_PITCH,
                    output.factors + (row + i) / IN_PIXELS * K);
      }
    } else {
      for (Index i = 0; i < rows; ++i)
        stage_words(to + i * kRowStride, a + (row + i) * units_of(IN_PITCH), 0, K, parameters);
    }
  }
}

template <Index Rows, Index Columns>
struct TileProduct {
  __attribute__((noinline)) static void run(const Word* a, const Weight* panel, Index step,
                                            Ahead ahead, const Output& output, Index at,
                                            Index column) {
    const Index depth = kSteps % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, kSteps - step);
    RegisterTile<Rows, Columns> tile;
    tile.template claim<OUT_PITCH>(output, at);
    tile.template accumulate<kRowStride, kDepthStride>(a, panel, depth, ahead);
    tile.settle();
    correct(tile.sums, column, *output.parameters, [&](Index row) HONE_INLINED {
      return add_inputs(a + row * kRowStride, kSteps, Sums{});
    });
    if constexpr (kHasOffsets) {
      tile.for_each([&](Sums& sum, Index, Index lane) HONE_INLINED {
        sum += as<Sums>(load_weights(panel + kSteps * tile.kWidth + lane));
      });
    }
    tile.template write<OUT_PITCH>(output, at, column, kOneDepthBlock || step == 0,
                                   kOneDepthBlock || step + depth == kSteps);
  }
};

// `a` and `b` point at the block's first tile and first panel.
HONE_INLINE void multiply_block(const Word* a, const Weight* b, const Output& output, Index batch,
                                Range tiles, Range panels) {
  const Index count = panels.end - panels.begin;
  for (Index step = 0; step < kSteps; step += DEPTH_BLOCK) {
    for (Index tile = 0; tile < tiles.end - tiles.begin; ++tile) {
      const Index row = (tiles.begin + tile) * kTileRows;
      for (Index panel = 0; panel < count; ++panel) {
        const Index column = (panels.begin + panel) * kPanelColumns;
        const Index width = panel_width<N>(column);
        const Weight* whole = b + panel * kPanelColumns * kPanelRows;
        const Weight* next = step + DEPTH_BLOCK < kSteps
                                 ? whole + (step + DEPTH_BLOCK) * width
                                 : whole + count * kPanelColumns * kPanelRows;
        run_tile<TileProduct, M, N>(row, column, a + tile * kTileStride + step * kDepthStride,
                                    whole + step * width, step,
                                    Ahead::share(next, DEPTH_BLOCK * width, tile), output,
                                    batch * C_MATRIX + row * OUT_PITCH + column, column);
      }
    }
  }
}

void compute(const Input* input, const void* weights, const Output& output, Word* scratch,
             Index task) {
  Index copied_rows = -1;
  Index packed_panels = -1;
  using Rows = Side<BATCH, kTiles, ROW_BLOCK>;
  using Columns = Side<1, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(task, [&](Range units, Range panels) {
    const Index batch = units.begin / kTiles;
    const Range tiles = {units.begin - batch * kTiles, units.end - batch * kTiles};
    const Word* a = scratch;
    if constexpr (COPY_INPUT == 0) {
      a = reinterpret_cast<const Word*>(input + batch * A_MATRIX) + tiles.begin * kTileStride;
    } else if (copied_rows != units.begin) {
      copied_rows = units.begin;
      copy_rows(input + batch * A_MATRIX, scratch, tiles, output);
    }
    auto* own_panels = reinterpret_cast<Weight*>(scratch + PANELS_AT);
    const Weight* b = own_panels;
    if constexpr (DYNAMIC == 0) {
      b = static_cast<const Weight*>(weights) +
          (batch * kPaddedN + panels.begin * kPanelColumns) * kPanelRows;
    } else if (packed_panels != batch * kPanels + panels.begin) {
      packed_panels = batch * kPanels + panels.begin;
      pack_panels(static_cast<const Given*>(weights) + batch * B_MATRIX, own_panels, panels,
                  *output.parameters);
    }
    multiply_block(a, b, output, batch, tiles, panels);
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
