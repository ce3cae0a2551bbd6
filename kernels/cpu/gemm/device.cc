// Packed GEMM. For each block of rows and block of panels, in either order:
//
//   for each block of the depth       the block of the output stays in L1 or L2
//     for each tile of rows           its slice of A stays in L1 while the panels pass
//       for each panel                register tile += A[rows, depth] * B[depth, panel]
//
// B is packed as [batch][panel][step, then offsets][panel width]: once if it is constant, else a
// block of panels at a time, just before use, unless it is read where it lies. So is A, or it comes
// from a copy of the block that is converted to words, has kinder strides, and is scaled if the
// workload says so.
//
// With SPLIT_K, each part of the depth is a matrix of its own in the workspace, and a second launch
// adds them up.
#include "kernels/cpu/device/panels.h"

namespace {

constexpr Index kTiles = ceil_div(M, kTileRows);
constexpr bool kOneDepthBlock = DEPTH_BLOCK >= kSteps;

// A copied block is [row][step] with padded rows, or for a transposed A [tile][step][row].
constexpr Index kRowStride = A_TRANSPOSED != 0 ? 1
                             : COPY_INPUT != 0 ? COPY_ROW_STRIDE
                                               : words_of(IN_PITCH);
constexpr Index kDepthStride = A_TRANSPOSED == 0 ? 1 : COPY_INPUT != 0 ? kTileRows : M;
constexpr Index kTileStride = kTileRows * (COPY_INPUT != 0 ? COPY_ROW_STRIDE : kRowStride);

constexpr Index kOutPitch = SPLIT_K == 1 ? OUT_PITCH : N;
constexpr Index kOutMatrix = SPLIT_K == 1 ? C_MATRIX : M * N;

// This is B as the tiles get it, and the pitch that it has if it was not packed.
constexpr Index kWeightsPitch = DYNAMIC != 0 && COPY_WEIGHTS == 0 ? B_PITCH : 0;
using Panel = Either<kWeightsPitch == 0, Weight, Given>;

constexpr Range steps_of(Index part) {
  const Range blocks = share_of(ceil_div(kSteps, DEPTH_BLOCK), part, SPLIT_K);
  return {blocks.begin * DEPTH_BLOCK, min(blocks.end * DEPTH_BLOCK, kSteps)};
}

[[maybe_unused]] void pack_weights(const Given* weights, Weight* packed,
                                   const Parameters& parameters, Index part, Index parts) {
  const Range batches = share_of(BATCH, part, parts);
  for (Index batch = batches.begin; batch < batches.end; ++batch) {
    pack_panels(weights + batch * B_MATRIX, packed + batch * kPanelRows * kPaddedN, {0, kPanels},
                {0, kSteps}, parameters);
  }
}

template <class T>
HONE_INLINE void copy_scaled(T* to, const Input* row, const float* factors, Range steps) {
  for (Index k = steps.begin; k < steps.end; k += kLanes) {
    const Index lanes = lanes_at<K>(k);
    store(to + k,
          as<Vector<T>>(load_floats<kInputType>(row + k, 0, lanes) * load(factors + k, lanes)));
  }
}

[[maybe_unused]] void copy_rows(const Input* a, Word* to, Range tiles, Index part,
                                const Output& output) {
  const Range steps = steps_of(SPLIT_K == 1 ? 0 : part);
  const Index first = steps.begin * kPerWord;
  const Parameters& parameters = *output.parameters;
  for (Index tile = tiles.begin; tile < tiles.end; ++tile, to += kTileStride) {
    const Index row = tile * kTileRows;
    const Index rows = min(kTileRows, M - row);
    if constexpr (A_TRANSPOSED != 0) {
      for (Index k = steps.begin; k < steps.end; ++k)
        stage_words(to + k * kTileRows, a + k * M, row, rows, parameters);
    } else if constexpr (SCALES_INPUT != 0) {
      for (Index i = 0; i < rows; ++i) {
        copy_scaled(to + i * kRowStride, a + (row + i) * IN_PITCH,
                    output.factors + (row + i) / IN_PIXELS * K, steps);
      }
    } else {
      for (Index i = 0; i < rows; ++i) {
        stage_words(to + i * kRowStride + steps.begin, a + (row + i) * units_of(IN_PITCH), first,
                    min(K, steps.end * kPerWord) - first, parameters);
      }
    }
  }
}

// Gives the place of a step of the panel that is `column` columns after the one at `b`.
HONE_INLINE const Panel* step_of(const Panel* b, Index column, Index width, Index step) {
  if constexpr (kWeightsPitch == 0) return b + column * kPanelRows + step * width;
  return b + (B_TRANSPOSED != 0 ? column * B_PITCH + step : step * B_PITCH + column);
}

// One block of the depth of a block of tiles and panels.
struct Block {
  const Word* a;  // These two point at the first tile and the first panel.
  const Panel* b;
  const Input* rows;  // This is the whole of A, where its owner has it.
  Index first_tile;
  Range panels;
  Range steps;  // These are all those of its part.
  Index step;
  Index at;  // The output matrix starts here.

  // Gives what the tile and the panel with these numbers in the block are to fetch.
  HONE_INLINE auto lookahead(Index tile, Index panel, Index width) const {
    if constexpr (PREFETCH == kNextTile) {
      // The passes over one tile's rows share those that will be read or copied next.
      constexpr Index kBytes = kTileRows * units_of(IN_PITCH) * static_cast<Index>(sizeof(Input));
      using Inputs = Stream<kBytes, kSteps * COLUMN_BLOCK>;
      const Index next = first_tile + tile + (COPY_INPUT != 0 || !kOneDepthBlock ? ROW_BLOCK : 1);
      return Inputs{reinterpret_cast<const char*>(rows) + next * kBytes +
                    (step * COLUMN_BLOCK + panel * DEPTH_BLOCK) * kBytes / (kSteps * COLUMN_BLOCK)};
    } else {
      const Panel* next =
          step + DEPTH_BLOCK < steps.end
              ? step_of(b, panel * kPanelColumns, width, step + DEPTH_BLOCK)
              : step_of(b, (panel + panels.end - panels.begin) * kPanelColumns, width, steps.begin);
      return Lookahead<ROW_BLOCK>::share(next, DEPTH_BLOCK * width, tile);
    }
  }
};

template <Index Rows>
struct Tiles {
  template <Index Columns>
  HONE_INLINE static void multiply(const Block& block, Index number, Index column,
                                   const Output& output) {
    using Tile = RegisterTile<Rows, Columns>;
    const Index step = kOneDepthBlock ? 0 : block.step;
    const Index depth = kSteps % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, kSteps - step);
    const Index further = column - block.panels.begin * kPanelColumns;
    const Word* a = block.a + (number - block.first_tile) * kTileStride + step * kDepthStride;
    const Panel* panel = step_of(block.b, further, Tile::kWidth, step);
    const Index at = block.at + number * kTileRows * kOutPitch + column;
    auto ahead = block.lookahead(number - block.first_tile, further / kPanelColumns, Tile::kWidth);
    Tile tile;
    Tile::template claim<kOutPitch>(output, at);
    tile.template accumulate<kRowStride, kDepthStride, kWeightsPitch>(a, panel, depth, ahead);
    tile.settle();
    correct(tile.sums, column, *output.parameters, [&](Index row) HONE_INLINED {
      return add_inputs(a + row * kRowStride, kSteps, Sums{});
    });
    if constexpr (kHasOffsets) {
      tile.for_each([&](Sums& sum, Index, Index lane) HONE_INLINED {
        sum += as<Sums>(load_weights(panel + kPaddedSteps * Tile::kWidth + lane));
      });
    }
    tile.template write<kOutPitch>(output, at, column, kOneDepthBlock || step == block.steps.begin,
                                   kOneDepthBlock || step + depth == kSteps);
  }

  HONE_TILE_LOOP static void run(Range tiles, const Block block, const Output output) {
    HONE_ROLLED for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      for_each_panel<N>(block.panels, [&](auto columns, Index column) HONE_INLINED {
        call_tile<DEPTH_BLOCK>([&, tile, column]() HONE_INLINED {
          multiply<decltype(columns)::kValue>(block, tile, column, output);
        });
      });
    }
  }
};

void compute(const Input* input, const void* weights, const Output& output, Word* scratch,
             Index task) {
  Index copied_rows = -1;
  Index packed_panels = -1;
  using Rows = Side<BATCH * SPLIT_K, kTiles, ROW_BLOCK>;
  using Columns = Side<1, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(task, [&](Range units, Range panels) {
    const Index matrix = units.begin / kTiles;
    const Index batch = matrix / SPLIT_K;
    const Range tiles = {units.begin - matrix * kTiles, units.end - matrix * kTiles};
    const Word* a = scratch;
    if constexpr (COPY_INPUT == 0) {
      a = reinterpret_cast<const Word*>(input + batch * A_MATRIX) + tiles.begin * kTileStride;
    } else if (copied_rows != units.begin) {
      copied_rows = units.begin;
      copy_rows(input + batch * A_MATRIX, scratch, tiles, matrix % SPLIT_K, output);
    }
    auto* own_panels = reinterpret_cast<Weight*>(scratch + PANELS_AT);
    const auto* b = reinterpret_cast<const Panel*>(own_panels);
    if constexpr (DYNAMIC == 0 || COPY_WEIGHTS == 0) {
      b = step_of(static_cast<const Panel*>(weights) +
                      batch * (DYNAMIC != 0 ? B_MATRIX : kPaddedN * kPanelRows),
                  panels.begin * kPanelColumns, 0, 0);
    } else if (packed_panels != matrix * kPanels + panels.begin) {
      packed_panels = matrix * kPanels + panels.begin;
      pack_panels(static_cast<const Given*>(weights) + batch * B_MATRIX, own_panels, panels,
                  steps_of(matrix % SPLIT_K), *output.parameters);
    }
    const Range steps = steps_of(matrix % SPLIT_K);
    Block block = {a,     b,           input + batch * A_MATRIX, tiles.begin, panels,
                   steps, steps.begin, matrix * kOutMatrix};
    for (; block.step < steps.end; block.step += DEPTH_BLOCK)
      run_tiles<Tiles, M>(tiles, block, output);
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"

#if SPLIT_K > 1
HONE_ENTRY void hone_add_parts(void* const* arguments, Index task, Index) {
  const Output output = output_in(arguments);
  const Range rows = share_of(BATCH * M, task, kTasks);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* parts =
        static_cast<const float*>(output.values) + (row / M * SPLIT_K * M + row % M) * N;
    for (Index column = 0; column < N; column += kLanes) {
      const Index lanes = lanes_at<N>(column);
      Vec sum = load(parts + column, lanes);
      for (Index part = 1; part < SPLIT_K; ++part)
        sum += load(parts + part * M * N + column, lanes);
      const Index at = row / M * C_MATRIX + row % M * OUT_PITCH + column;
      store_as<kResultType>(region<Result>(arguments, kOutput, 0) + at,
                            finish_by_element(sum, output, at, lanes), lanes);
    }
  }
}
#endif
