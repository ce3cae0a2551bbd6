// GEMM with its operands swapped, for an A whose rows are adjacent in memory: `a=km`, or a
// pointwise convolution with its channels first. The transposed output is B's transpose times A's,
// so panels are strips of A, and it is the weights that are broadcast. With pixels for A's rows,
// and channels for B's columns:
//
//   for each block of channels and block of pixels, in either order
//     for each block of the depth     its few rows of A are long runs of memory
//       for each panel of pixels      which is read where it lies, or from a copy
//         for each tile of channels   register tile += B[depth, channels] * A[depth, pixels]
//
// B is packed as [batch][block of the depth][tile of channels][step][channel], in floats. Between
// the blocks of the depth the sums wait in scratch, since the output's rows may all compete for one
// set of the cache.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/register_tile.h"

namespace {

constexpr Index kTiles = ceil_div(N, kTileRows);
constexpr Index kPanels = ceil_div(M, kPanelColumns);
constexpr Index kPaddedN = kTiles * kTileRows;
constexpr bool kOneDepthBlock = DEPTH_BLOCK >= K;

using Panel = Either<COPY_INPUT != 0, float, Input>;

constexpr Index depth_at(Index step) {
  return K % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, K - step);
}

void pack_weights(const Given* weights, Weight* packed, const Parameters&, Index part,
                  Index parts) {
  const Range tiles = share_of(B_MATRICES * kTiles, part, parts);
  for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
    const Given* b = weights + tile / kTiles * N * K;
    const Index first = tile % kTiles * kTileRows;
    for (Index k = 0; k < K; ++k) {
      const Index step = k / DEPTH_BLOCK * DEPTH_BLOCK;
      Weight* to = packed + (tile / kTiles * K + step) * kPaddedN + first * depth_at(step) +
                   (k - step) * kTileRows;
      for (Index i = 0; i < min(kTileRows, N - first); ++i) {
        const Given* from = b + (B_TRANSPOSED != 0 ? (first + i) * K + k : k * N + first + i);
        write(to + i, static_cast<float>(load_floats<kWeightType>(from, 0, 1)[0]));
      }
    }
  }
}

// The first tile that meets a panel copies each row just before it reads it, which hides the copy
// behind its products.
template <Index Pixels>
struct Copier {
  const Input* from;
  float* to;

  template <Index Steps, Index Width>
  HONE_INLINE void advance() {
    HONE_UNROLL for (Index step = 0; step < Steps; ++step, from += M, to += Width) {
      HONE_UNROLL for (Index at = 0; at < Pixels; at += kLanes)
          store(to + at, load_floats<kInputType>(from + at, 0, lanes_at<Pixels>(at)));
    }
  }
};

// One block of the depth of a block of tiles and panels.
struct Block {
  const float* b;
  const Input* a;     // This points at the first panel.
  const Input* next;  // This is the block of A that comes after.
  float* scratch;
  Range tiles;
  Index first_panel;
  Index step;
  Index at;  // The output matrix starts here.
};

template <bool Copies>
struct Products {
  template <Index Channels, Index Pixels>
  struct Tile {
    __attribute__((noinline)) static void run(const Block& block, Index number, Index panel,
                                              const Output& output) {
      const Index step = kOneDepthBlock ? 0 : block.step;
      const Index channel = number * kTileRows;
      const Index at = block.at + channel * M + (block.first_panel + panel) * kPanelColumns;
      const Index place = panel * ROW_BLOCK + number - block.tiles.begin;
      const bool is_last = step + depth_at(step) == K;
      const float* b = block.b + channel * depth_at(step);
      const Input* a = block.a + panel * kPanelColumns;
      RegisterTile<Channels, Pixels> tile;
      if constexpr (PREFETCH != kNothing)
        fetch_share<DEPTH_BLOCK, COLUMN_BLOCK * kPanelColumns, M, COLUMN_BLOCK * ROW_BLOCK>(
            block.next, place);
      if (is_last) tile.template claim<M>(output, at);
      if constexpr (Copies) {
        Copier<Pixels> copier = {a, block.scratch};
        tile.template accumulate<1, kTileRows>(b, block.scratch, depth_at(step), copier);
      } else {
        Stream<0, 1> nothing = {};
        tile.template accumulate<1, kTileRows, COPY_INPUT != 0 ? 0 : M>(
            b,
            COPY_INPUT != 0 ? reinterpret_cast<const Panel*>(block.scratch)
                            : reinterpret_cast<const Panel*>(a),
            depth_at(step), nothing);
      }
      tile.settle();
      float* waiting = block.scratch + WAITING_AT + place * kTileRows * kPanelColumns;
      if (step > 0) {
        tile.for_each([&](Sums& sum, Index row, Index column)
                          HONE_INLINED { sum += load(waiting + row * kPanelColumns + column); });
      }
      if (is_last) return tile.template write<M>(output, at, channel, true, true);
      tile.for_each([&](Sums& sum, Index row, Index column)
                        HONE_INLINED { store(waiting + row * kPanelColumns + column, sum); });
    }
  };
};

HONE_INLINE void multiply_panel(const Block& block, Index panel, const Output& output) {
  const Index pixel = (block.first_panel + panel) * kPanelColumns;
  Index tile = block.tiles.begin;
  if constexpr (COPY_INPUT != 0) {
    // Only a block that starts with the last tile can start with a low one.
    constexpr Index kReach = ROW_TASKS == 1 && (kTiles - 1) % ROW_BLOCK != 0 ? kTileRows : N;
    run_tile<Products<true>::Tile, kReach, M>(tile * kTileRows, pixel, block, tile, panel, output);
    ++tile;
  }
  for (; tile < block.tiles.end; ++tile)
    run_tile<Products<false>::Tile, N, M>(tile * kTileRows, pixel, block, tile, panel, output);
}

void compute(const Input* input, const void* weights, const Output& output, Word* scratch,
             Index task) {
  using Rows = Side<1, kTiles, ROW_BLOCK>;
  using Columns = Side<IMAGES, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(task, [&](Range tiles, Range units) HONE_INLINED {
    const Index image = units.begin / kPanels;
    const Index first = units.begin - image * kPanels;
    const Index count = units.end - units.begin;
    for (Index step = 0; step < K; step += DEPTH_BLOCK) {
      const Input* a = input + (image * K + step) * M + first * kPanelColumns;
      const Block block = {
          static_cast<const float*>(weights) + (image % B_MATRICES * K + step) * kPaddedN,
          a,
          step + DEPTH_BLOCK < K ? a + DEPTH_BLOCK * M : a - step * M + count * kPanelColumns,
          scratch,
          tiles,
          first,
          step,
          image * N * M};
      for (Index panel = 0; panel < count; ++panel) multiply_panel(block, panel, output);
    }
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
