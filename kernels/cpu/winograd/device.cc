// Winograd convolution F(tile x tile, 3x3). The output is cut into square patches. Transformed, a
// patch has kSpan x kSpan points, and each point is a GEMM of its own over the channels:
//
//   for each block of patches
//     transform its inputs                 V[point][patch][input channel]
//     for each block of panels
//       for each point                     M[point][patch][output channel] = V[point] * U[point]
//       transform M into the output, with the epilogue
//
// V and M are scratch meant to stay in L2. The transformed weights U are up to seven times the size
// of the filter, so they are packed in the order of use, [panel][point][channel][panel width], and
// streamed.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/register_tile.h"
#include "kernels/cpu/winograd/transforms.h"

namespace {

constexpr Index kPoints = kSpan * kSpan;
constexpr Index kPatchesDown = ceil_div(OUT_H, kTile);
constexpr Index kPatchesAcross = ceil_div(OUT_W, kTile);
constexpr Index kPatches = IMAGES * kPatchesDown * kPatchesAcross;
constexpr Index kPanels = ceil_div(OUT_CHANNELS, kPanelColumns);

using Ahead = Lookahead<ROW_BLOCK>;

// The top left output of a patch.
struct Corner {
  Index image;
  Index y;
  Index x;
};

constexpr Corner corner_of(Index patch) {
  return {patch / (kPatchesDown * kPatchesAcross), patch / kPatchesAcross % kPatchesDown * kTile,
          patch % kPatchesAcross * kTile};
}

// In float64, so that the weights are rounded only once.
void pack_weights(const float* weights, float* packed, Index part, Index parts) {
  using Wide = double __attribute__((vector_size(kLanes * 4)));
  using Narrow = float __attribute__((vector_size(kLanes * 2)));
  constexpr Index kHalf = kLanes / 2;
  const Range channels = share_of(IN_CHANNELS, part, parts);
  for (Index panel = 0; panel < OUT_CHANNELS; panel += kPanelColumns) {
    const Index width = panel_width<OUT_CHANNELS>(panel);
    for (Index at = channels.begin * width; at < channels.end * width; at += kHalf) {
      const Index column = panel + at % width;
      Wide filter[kFilter * kFilter] = {};
      for (Index lane = 0; lane < min(kHalf, OUT_CHANNELS - column); ++lane) {
        const float* from =
            weights + ((column + lane) * IN_CHANNELS + at / width) * kFilter * kFilter;
        for (Index tap = 0; tap < kFilter * kFilter; ++tap) filter[tap][lane] = from[tap];
      }
      for (Index i = 0; i < kSpan; ++i) {
        Wide row[kFilter] = {};
        HONE_UNROLL for (Index tap = 0; tap < kFilter * kFilter; ++tap) {
          row[tap % kFilter] += kFilterMatrix.at(i, tap / kFilter) * filter[tap];
        }
        for (Index j = 0; j < kSpan; ++j) {
          Wide point{};
          HONE_UNROLL for (Index x = 0; x < kFilter; ++x) point += kFilterMatrix.at(j, x) * row[x];
          *reinterpret_cast<Narrow*>(
              packed + (panel * kPoints + (i * kSpan + j) * width) * IN_CHANNELS + at) =
              __builtin_convertvector(point, Narrow);
        }
      }
    }
  }
}

__attribute__((noinline)) void transform_patch(const float* input, Index patch, float* points) {
  // Padding reads from a pixel of zeros, so that edges take the same code as the interior.
  alignas(64) static float zeros[IN_CHANNELS];
  const Corner corner = corner_of(patch);
  const float* pixels[kSpan][kSpan];
  for (Index i = 0; i < kSpan; ++i) {
    HONE_UNROLL for (Index j = 0; j < kSpan; ++j) {
      const Index y = corner.y + i - PAD_H;
      const Index x = corner.x + j - PAD_W;
      const bool inside = y >= 0 && y < IN_H && x >= 0 && x < IN_W;
      pixels[i][j] = inside ? input + ((corner.image * IN_H + y) * IN_W + x) * IN_CHANNELS : zeros;
    }
  }
  for (Index channel = 0; channel < IN_CHANNELS; channel += kLanes) {
    Vec half[kSpan][kSpan];
    Vec line[kSpan];
    Vec result[kSpan];
    for (Index i = 0; i < kSpan; ++i) {
      HONE_UNROLL for (Index j = 0; j < kSpan; ++j) {
        line[j] = load(pixels[i][j] + channel, lanes_at<IN_CHANNELS>(channel));
      }
      transform_input(line, result);
      HONE_UNROLL for (Index j = 0; j < kSpan; ++j) half[j][i] = result[j];
    }
    for (Index j = 0; j < kSpan; ++j) {
      transform_input(half[j], result);
      HONE_UNROLL for (Index i = 0; i < kSpan; ++i) {
        store(points + (i * kSpan + j) * V_POINT_STRIDE + channel, result[i]);
      }
    }
  }
}

__attribute__((noinline)) void restore_patch(const float* points, Index patch, Range columns,
                                             const Output output) {
  const Corner corner = corner_of(patch);
  const Index rows = OUT_H % kTile == 0 ? kTile : min(kTile, OUT_H - corner.y);
  const Index across = OUT_W % kTile == 0 ? kTile : min(kTile, OUT_W - corner.x);
  for (Index column = columns.begin; column < columns.end; column += kLanes, points += kLanes) {
    const Index lanes = lanes_at<OUT_CHANNELS>(column);
    Vec half[kTile][kSpan];
    Vec line[kSpan];
    Vec result[kTile];
    for (Index j = 0; j < kSpan; ++j) {
      HONE_UNROLL for (Index i = 0; i < kSpan; ++i) line[i] =
          load(points + (i * kSpan + j) * M_POINT_STRIDE);
      transform_output(line, result);
      HONE_UNROLL for (Index i = 0; i < kTile; ++i) half[i][j] = result[i];
    }
    for (Index i = 0; i < rows; ++i) {
      transform_output(half[i], result);
      const Index first =
          ((corner.image * OUT_H + corner.y + i) * OUT_W + corner.x) * OUT_CHANNELS + column;
      HONE_UNROLL for (Index j = 0; j < kTile; ++j) {
        const Index at = first + j * OUT_CHANNELS;
        if (j < across)
          store(output.values + at, finish(result[j], output, at, column, lanes), lanes);
      }
    }
  }
}

template <Index Rows, Index Columns>
struct Product {
  __attribute__((noinline)) static void run(const float* v, const float* u, Ahead ahead, float* m) {
    RegisterTile<Rows, Columns> tile;
    tile.template accumulate<V_PATCH_STRIDE, 1>(v, u, IN_CHANNELS, ahead);
    tile.for_each([&](Vec & sum, Index row, Index column) __attribute__((always_inline)) {
      store(m + row * M_PATCH_STRIDE + column, sum);
    });
  }
};

HONE_INLINE void multiply_points(const float* v, const float* weights, float* m, Range tiles,
                                 Range columns) {
  for (Index point = 0; point < kPoints; ++point) {
    for (Index column = columns.begin; column < columns.end; column += kPanelColumns) {
      const Index floats = IN_CHANNELS * panel_width<OUT_CHANNELS>(column);
      const float* u = weights + column * kPoints * IN_CHANNELS + point * floats;
      for (Index tile = 0; tile < tiles.end - tiles.begin; ++tile) {
        const Index row = tile * kTileRows;
        run_tile<Product, kPatches, round_up(OUT_CHANNELS, kLanes)>(
            (tiles.begin + tile) * kTileRows, column,
            v + point * V_POINT_STRIDE + row * V_PATCH_STRIDE, u,
            Ahead::share(u + floats, floats, tile),
            m + point * M_POINT_STRIDE + row * M_PATCH_STRIDE + (column - columns.begin));
      }
    }
  }
}

void compute(const float* input, const float* weights, const Output& output, float* scratch,
             Index thread) {
  float* v = scratch;
  float* m = scratch + M_AT;
  Index transformed = -1;
  using Rows = Side<1, ceil_div(kPatches, kTileRows), ROW_BLOCK>;
  using Columns = Side<1, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, true>(thread, [&](Range tiles, Range panels) {
    const Index first = tiles.begin * kTileRows;
    const Index count = min(tiles.end * kTileRows, kPatches) - first;
    const Range columns = {panels.begin * kPanelColumns,
                           min(panels.end * kPanelColumns, OUT_CHANNELS)};
    if (transformed != first) {
      transformed = first;
      for (Index i = 0; i < count; ++i) transform_patch(input, first + i, v + i * V_PATCH_STRIDE);
    }
    multiply_points(v, weights, m, tiles, columns);
    for (Index i = 0; i < count; ++i)
      restore_patch(m + i * M_PATCH_STRIDE, first + i, columns, output);
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
