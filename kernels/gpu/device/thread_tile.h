// A thread's tile of sums, in registers. Its rows lie ROW_THREADS apart and its columns
// COLUMN_THREADS apart, so neighbouring threads read neighbouring lines of a stage and write
// neighbouring outputs.
#pragma once

#include "kernels/gpu/device/pipeline.h"

typedef struct {
  int row, column;  // Its first, in the block.
  Sum sums[ROWS_PER_THREAD][COLUMNS_PER_THREAD];
  Sum inputs[ROWS_PER_THREAD];
} ThreadTile;

// Four threads in a row make a square. Shared memory serves a quad twice as fast to threads that
// read it in pairs.
INLINE void place_thread(ThreadTile* tile, bool along_rows) {
  const int across = along_rows ? ROW_THREADS : COLUMN_THREADS;
  const int pair = THREADS > across ? 2 : 1;
  const int fast = thread_number() / pair % across;
  const int slow = thread_number() / (pair * across) * pair + thread_number() % pair;
  tile->row = along_rows ? fast : slow;
  tile->column = along_rows ? slow : fast;
}

INLINE void multiply_tiles(ThreadTile* tile, const Block* block, bool sums_inputs) {
  UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i) {
    tile->inputs[i] = 0;
    UNROLL_ALL for (int j = 0; j < COLUMNS_PER_THREAD; ++j) tile->sums[i][j] = 0;
  }
  UNROLL_BY(1) for (Index number = 0; number < block->tiles; ++number) {
    LOCAL const Word* rows = await_tile(block, number);
    synchronise();
    refill(block, number);
    LOCAL const Word* columns = rows + BLOCK_ROWS * DEPTH_BLOCK;
    UNROLL_BY(4) for (int quad = 0; quad < QUADS; ++quad) {
      Word a[ROWS_PER_THREAD][4];
      UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i)
          local_quad(a[i], rows + quad_at(tile->row + i * ROW_THREADS, quad));
      UNROLL_ALL for (int j = 0; j < COLUMNS_PER_THREAD; ++j) {
        Word b[4];
        local_quad(b, columns + quad_at(tile->column + j * COLUMN_THREADS, quad));
        UNROLL_ALL for (int at = 0; at < 4 * ROWS_PER_THREAD; ++at) {
          const int i = at % ROWS_PER_THREAD;
          tile->sums[i][j] =
              dot_words(a[i][at / ROWS_PER_THREAD], b[at / ROWS_PER_THREAD], tile->sums[i][j]);
        }
      }
      if (!sums_inputs) continue;
      UNROLL_ALL for (int at = 0; at < 4 * ROWS_PER_THREAD; ++at) tile->inputs[at / 4] =
          dot_words(a[at / 4][at % 4], ONES, tile->inputs[at / 4]);
    }
  }
}
