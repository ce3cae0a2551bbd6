// GEMM and convolution with Winograd's fast inner product (1968), which trades a multiplication for
// two additions:
//
//   x0 w0 + x1 w1 = (x0 + w1)(x1 + w0) - x0 x1 - w0 w1
//
// The sum of x0 x1 is taken once for a row, and that of w0 w1 once for a column. A core whose
// adders are apart from its multipliers leaves them idle in a plain sum. With one plain product
// beside each pair both are busy, and three products take the time of two. No row meets another.
//
//   for each block of tiles
//     for each block of the depth         its rows are copied and scaled; see triples.h
//       for each block of panels
//         for each tile, and each panel   output += A[rows, depth] * B[depth, panel]
//
// There is a matrix for each group of a convolution, or each of a GEMM's batch.
#include "kernels/cpu/device/any_rows.h"
#include "kernels/cpu/device/epilogue.h"
#include "kernels/cpu/fast_dot/tile.h"

namespace {

// Adds a tile's results to those of the earlier blocks. The last block applies the epilogue.
template <Index Columns>
__attribute__((noinline)) void write_tile(const float* results, const Output output, Index at,
                                          Index channel, Index rows, Index block) {
  constexpr Index kVectors = ceil_div(Columns, kLanes);
  constexpr Index kAtOnce = kActivatesTogether ? ceil_div(kSeveral, kVectors) : 1;
  HONE_ROLLED for (Index top = 0; top < rows; top += kAtOnce) {
    Vec values[kAtOnce * kVectors] = {};
    const auto for_each = [&](auto visit) HONE_INLINED {
      HONE_UNROLL for (Index i = 0; i < kAtOnce * kVectors; ++i) {
        const Index row = top + i / kVectors;
        const Index column = i % kVectors * kLanes;
        if (kAtOnce == 1 || row < rows)
          visit(values[i], row, column, at + row * OUT_PITCH + column, lanes_at<Columns>(column));
      }
    };
    for_each([&](Vec& value, Index row, Index column, Index to, Index lanes) HONE_INLINED {
      value = load(results + row * kPanelColumns + column);
      if (kBlocks > 1 && block > 0) value += load(static_cast<float*>(output.values) + to, lanes);
    });
    if (kBlocks == 1 || block == kBlocks - 1) {
      for_each([&](Vec& value, Index, Index column, Index to, Index lanes) HONE_INLINED {
        value = begin_finishing(value, output, to, channel + column, lanes);
      });
      end_finishing(values);
    }
    for_each([&](Vec& value, Index, Index, Index to, Index lanes)
                 HONE_INLINED { put(value, output, to, lanes); });
  }
}

// This is a block of one matrix's tiles, with the panels of a task.
struct Block {
  const float* a;
  const float* packed;
  const Output& output;
  StagedTile* staged;
  Index matrix;
  RowTiles all;
  Range tiles;
  Range panels;

  HONE_INLINE const Survey& survey() const {
    return *reinterpret_cast<const Survey*>(packed + MATRICES * kMatrixFloats);
  }

  // Gives the inputs of the next block of the depth, or after the last those of the next rows.
  HONE_INLINE RunFetcher next_inputs(Index block) const {
    const bool is_last = block == kBlocks - 1;
    const Index height = all.first_row(tiles.end) - all.first_row(tiles.begin);
    const Index top = all.first_row(is_last ? tiles.end : tiles.begin);
    const Index rows = min(height, all.rows - top);
    const Index first = is_last ? 0 : (block + 1) * DEPTH_BLOCK;
    const Index depth = depth_of(is_last ? 0 : block + 1);
    const auto runs = [](const float* start, Index count, Index length, Index pitch) {
      return RunFetcher{reinterpret_cast<const char*>(start), length > 0 ? count : 0, 4 * length,
                        4 * pitch};
    };
    return A_TRANSPOSED != 0 ? runs(a + first * MOST_ROWS + top, depth, rows, MOST_ROWS)
                             : runs(a + top * IN_PITCH + first, rows, depth, IN_PITCH);
  }

  template <Index Columns>
  HONE_INLINE void add_product(const StagedTile& tile, Range rows, const float* panel, Index column,
                               Index block, Ahead& ahead) const {
    constexpr Index kVectors = ceil_div(Columns, kLanes);
    const Index height = rows.end - rows.begin;
    const Index steps = steps_of(depth_of(block));
    const Index at = matrix * C_MATRIX + rows.begin * OUT_PITCH + column;
    HONE_ROLLED for (Index row = 0; row < height; ++row) {
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) __builtin_prefetch(
          static_cast<float*>(output.values) + at + row * OUT_PITCH + v * kLanes, 1);
    }
    alignas(64) float results[ROWS_PER_TILE * kPanelColumns];
    with_height(height, [&](auto known) HONE_INLINED {
      multiply<decltype(known)::kValue, kVectors>(tile, panel, steps, ahead, results);
    });
    if (survey().has_floors || lanes_set(load(tile.scales, height) < 0) != 0)
      mend(tile, height, panel, kVectors * kLanes, steps, results);
    write_tile<Columns>(results, output, at, matrix * MATRIX_CHANNELS + column, height, block);
  }

  void add_block(Index block) const {
    const Index count = tiles.end - tiles.begin;
    const Index lower = all.rows / all.count;
    const Index taller = all.rows % all.count;
    const auto rows_of = [=, first = tiles.begin](Index i) HONE_INLINED {
      const Index top = (first + i) * lower + min(first + i, taller);
      return Range{top, top + lower + (first + i < taller ? 1 : 0)};
    };
#if A_TRANSPOSED
    copy_tiles(a + block * DEPTH_BLOCK * MOST_ROWS, depth_of(block), staged, count, rows_of);
#endif
    const Index width = even_length(panels, COLUMN_BLOCK);
    const Index share = 3 * kPanelColumns * 4 / count;
    Ahead ahead = {nullptr, share / max(1, Ahead::kWeightLines), next_inputs(block)};
    for (Index first = panels.begin; first < panels.end; first += width) {
      const float* next =
          packed + (first + width < panels.end
                        ? panel_at(matrix, block, (first + width) * kPanelColumns)
                        : panel_at(matrix, (block + 1) % kBlocks, panels.begin * kPanelColumns));
      for (Index i = 0; i < count; ++i) {
        if (first == panels.begin) {
#if A_TRANSPOSED
          scale_tile(staged[i], rows_of(i), depth_of(block), survey().ceiling);
#else
          stage_tile(a, output.factors, rows_of(i), block, survey().ceiling,
                     reinterpret_cast<float*>(staged + ROW_BLOCK), staged[i]);
#endif
        }
        for (Index panel = first; panel < min(first + width, panels.end); ++panel) {
          const Index column = panel * kPanelColumns;
          ahead.weights = reinterpret_cast<const char*>(next + (panel - first) * kPanelColumns *
                                                                   panel_rows(block)) +
                          i * share * panel_rows(block) / 3;
          const float* own = packed + panel_at(matrix, block, column);
          if constexpr (N % kPanelColumns != 0) {
            if (panel == kPanels - 1) {
              add_product<N % kPanelColumns>(staged[i], rows_of(i), own, column, block, ahead);
              continue;
            }
          }
          if constexpr (N >= kPanelColumns)
            add_product<kPanelColumns>(staged[i], rows_of(i), own, column, block, ahead);
        }
      }
    }
  }
};

}  // namespace

HONE_ENTRY void hone_pack(void* const* arguments, Index, Index) {
  pack_parameters(arguments, parameters_in(arguments));
  pack_weights(region<float>(arguments, kWeights, 0), region<float>(arguments, kPacked, 0));
}

HONE_ENTRY void hone_run(void* const* arguments, Index task, Index thread) {
  const Parameters& parameters = parameters_in(arguments);
  const Output output = {arguments[kOutput], static_cast<const Result*>(arguments[kResidual]),
                         parameters.bias, &parameters,
                         static_cast<const float*>(arguments[kFactors])};
  const RowTiles all(chosen<SAMPLES_AT>(arguments[kSizes], SAMPLES) * ROWS_EACH);
  const Share share = Share::of(task, MATRICES * all.count, kPanels, MATRICES * all.rows);
  for (Index unit = share.tiles.begin;
       unit < share.tiles.end && share.panels.begin < share.panels.end;) {
    const Index matrix = unit / all.count;
    const Index first = unit % all.count;
    const Index count =
        even_length({first, min(all.count, first + share.tiles.end - unit)}, ROW_BLOCK);
    const Block block = {region<float>(arguments, kInput, 0) + matrix * A_MATRIX,
                         region<float>(arguments, kPacked, 0),
                         output,
                         region<StagedTile>(arguments, kWorkspace, thread * SCRATCH_BYTES),
                         matrix,
                         all,
                         {first, first + count},
                         share.panels};
    for (Index depth_block = 0; depth_block < kBlocks; ++depth_block) block.add_block(depth_block);
    unit += count;
  }
}
