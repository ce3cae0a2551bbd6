// The GEMMs of Winograd convolution, through shared memory.
#include "kernels/gpu/winograd/matrices.h"
// This builds on it.
#include "kernels/gpu/device/thread_tile.h"

LIMITED_KERNEL(THREADS, REGISTER_LIMIT)
multiply(GLOBAL Word* workspace, GLOBAL const Word* weights) {
  SHARED_WORDS(ring, STAGES * STAGE_WORDS);
  Block block;
  open_block(&block, workspace + INPUT_AT, weights, ring);
  ThreadTile tile;
  place_thread(&tile, false);
  multiply_tiles(&tile, &block, false);
  UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i) {
    const Index row = block.first_row + tile.row + i * ROW_THREADS;
    UNROLL_ALL for (int j = 0; j < COLUMNS_PER_THREAD; ++j) {
      const Index column = block.first_column + tile.column + j * COLUMN_THREADS;
      if (row < ROWS && column < COLUMNS)
        workspace[product_at(&block.part, row, column)] = bits_of(tile.sums[i][j]);
    }
  }
}
