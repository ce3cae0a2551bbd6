// A warpgroup's tile of sums, which wgmma adds to straight from the stages in shared memory. The
// including file has a Block. Warpgroups lie one below the other, and each has all of its columns.
#pragma once

#define FRAGMENTS (BLOCK_COLUMNS / 8)

#include "kernels/cuda/device/fragments.h"
#include "kernels/gpu/device/stages.h"
// The instructions depend on how the stages lie.
#include "kernels/cuda/hopper/instructions.h"

constexpr int kDown = ROWS_PER_WARPGROUP / 64;
constexpr int kStageBytes = 4 * STAGE_WORDS;
// The ring is followed by eight columns of ones, whose products are the sums of the inputs alone.
constexpr int kOnesAt = STAGES * kStageBytes;
constexpr int kOnesBytes = 256;
constexpr bool kMaySumInputs = PER_WORD == 32 ? BIT_MODE != kAnd : HAS_ZERO_POINTS;

struct WarpgroupTile {
  Sum sums[kDown][4 * FRAGMENTS];
  Sum inputs[kDown][4];
};

// Describes swizzled lines of 32, 64 or 128 bytes. `strip_bytes` is for a side that is transposed.
INLINE unsigned long descriptor_of(Word address, int line_bytes, int strip_bytes = 16) {
  const unsigned long swizzle = line_bytes == 128 ? 1 : line_bytes == 64 ? 2 : 3;
  const unsigned long eight_lines = 8 * line_bytes;
  return swizzle << 62 | eight_lines / 16 << 32 | strip_bytes / 16 << 16 | (address & 0x3ffff) / 16;
}

// The swizzles go by the address, so the ring must start where they do. A barrier must follow.
INLINE Word open_ring(const Word* shared) {
  const Word ring = shared_address(shared);
  if (ring % 1024 != 0) trap();
  if (kMaySumInputs && thread_number() < kOnesBytes / 4) {
    store_shared(ring + kOnesAt + 4 * thread_number(), ONES);
    fence_async_proxy();
  }
  return ring;
}

INLINE void pin_sums(WarpgroupTile& tile) {
  UNROLL_ALL for (int i = 0; i < kDown; ++i) {
    UNROLL_ALL for (Sum& sum : tile.sums[i]) pin(sum);
    UNROLL_ALL for (int j = 0; j < (kMaySumInputs ? 4 : 0); ++j) pin(tile.inputs[i][j]);
  }
}

// Starts the products of one stage, as one group.
template <bool SumsInputs>
INLINE void multiply_stage(WarpgroupTile& tile, int warpgroup, Word ring, int stage) {
  constexpr int kLineBytes = 4 * DEPTH_BLOCK;
  const Word rows = ring + stage * kStageBytes;
  const Word columns = rows + BLOCK_ROWS * kLineBytes;
  const unsigned long a =
      descriptor_of(rows + warpgroup * ROWS_PER_WARPGROUP * kLineBytes, kLineBytes);
  const unsigned long b = COLUMNS_ACROSS ? descriptor_of(columns, 128, 4 * STRIP_WORDS)
                                         : descriptor_of(columns, kLineBytes);
  wgmma_fence();
  // A descriptor's address counts quads.
  UNROLL_ALL for (int quad = 0; quad < QUADS; quad += 2) {
    UNROLL_ALL for (int i = 0; i < kDown; ++i) {
      const unsigned long own = a + (64 * i * QUADS + quad);
      wgmma(tile.sums[i], own, b + (COLUMNS_ACROSS ? 64 * quad : quad));
      if (SumsInputs) wgmma(tile.inputs[i], own, descriptor_of(ring + kOnesAt, 32));
    }
  }
  wgmma_commit();
}

INLINE void write_tile(WarpgroupTile& tile, int warpgroup, const Block& block,
                       const Output& output) {
  const int first_row = warpgroup * ROWS_PER_WARPGROUP + thread_number() / 32 % 4 * 16;
  UNROLL_ALL for (int i = 0; i < kDown; ++i)
      write_fragments(tile.sums[i], tile.inputs[i], &block, &output, first_row + 64 * i, 0);
}
