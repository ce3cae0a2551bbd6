// Brings a block's tiles of both matrices into a ring of stages, with copies by all its threads.
// The including file has described the matrices with Part, Row, Step and their functions, as
// windows.h does. Padding, and steps past the end, arrive as zeros. Lines past the end repeat the
// last one.
#pragma once

#include "kernels/gpu/device/stages.h"

// So many stages may still be multiplied in the background after a barrier.
#ifndef BUSY_STAGES
#define BUSY_STAGES 0
#endif
#define TILES_AHEAD (STAGES - 1 - BUSY_STAGES)
#define LOADS_ACROSS (DEPTH_BLOCK / LOAD_WORDS)
#define LINES_AT_ONCE (THREADS / LOADS_ACROSS)
#define ROW_LOADS CEIL_DIV(BLOCK_ROWS, LINES_AT_ONCE)
#define COLUMN_LOADS CEIL_DIV(BLOCK_COLUMNS, LINES_AT_ONCE)

// A block's share of the work, and one thread's share of its loads.
typedef struct {
  Part part;
  Index split, first_row, first_column, first_tile, tiles;
  GLOBAL const Word* input;
  GLOBAL const Word* weights;
  LOCAL Word* ring;
  Row rows[ROW_LOADS];
  Index columns[COLUMN_LOADS];
} Block;

#include "kernels/gpu/device/raster.h"

#if READS_KN
// Halves come in quads along their rows. Floats come one by one, and are transposed on the way.
#define KN_LOAD_WORDS (COLUMNS_ACROSS ? 4 : 1)
#define KN_LOADS (BLOCK_COLUMNS * DEPTH_BLOCK / KN_LOAD_WORDS)

INLINE void load_kn(const Block* block, Index first_step, LOCAL Word* to) {
  GLOBAL const Word* weights = block->weights + block->part.batch * BATCH_WORDS;
  UNROLL_ALL for (int i = 0; i < CEIL_DIV(KN_LOADS, THREADS); ++i) {
    const int load = thread_number() + i * THREADS;
    if (KN_LOADS % THREADS != 0 && load >= KN_LOADS) continue;
    const int own = COLUMNS_ACROSS ? load * 8 % BLOCK_COLUMNS : load / 4 % BLOCK_COLUMNS;
    const int line =
        COLUMNS_ACROSS ? load * 8 / BLOCK_COLUMNS : load / (4 * BLOCK_COLUMNS) * 4 + load % 4;
    const Index row = first_step * PER_WORD + line;
    const Index column = block->first_column + own;
    const bool wanted = row < GROUP_IN && (COLUMNS % BLOCK_COLUMNS == 0 || column < COLUMNS);
    copy_words(
        to + (COLUMNS_ACROSS ? quad_in_strips(line, own / 8) : quad_at(own, line / 4) + line % 4),
        weights + (wanted ? row * COLUMN_WORDS + column / PER_WORD : 0), wanted, KN_LOAD_WORDS);
  }
}
#endif

INLINE void load_tile(const Block* block, Index tile) {
  if (tile < block->tiles) {
    const int word = thread_number() % LOADS_ACROSS * LOAD_WORDS;
    const int first = thread_number() / LOADS_ACROSS;
    const Index first_step = (block->first_tile + tile) * DEPTH_BLOCK;
    const Step step = step_of(&block->part, first_step + word);
    LOCAL Word* to = block->ring + tile % STAGES * STAGE_WORDS;
    UNROLL_ALL for (int i = 0; i < ROW_LOADS; ++i) {
      const int line = first + i * LINES_AT_ONCE;
      if (BLOCK_ROWS % LINES_AT_ONCE != 0 && line >= BLOCK_ROWS) continue;
      const bool wanted = reads(&block->rows[i], &step);
      copy_words(to + quad_at(line, word / 4) + word % 4,
                 block->input + (wanted ? block->rows[i].at + step.input : 0), wanted, LOAD_WORDS);
    }
    to += BLOCK_ROWS * DEPTH_BLOCK;
#if READS_KN
    load_kn(block, first_step, to);
#else
    UNROLL_ALL for (int i = 0; i < COLUMN_LOADS; ++i) {
      const int line = first + i * LINES_AT_ONCE;
      if (BLOCK_COLUMNS % LINES_AT_ONCE != 0 && line >= BLOCK_COLUMNS) continue;
      copy_words(to + quad_at(line, word / 4) + word % 4,
                 block->weights + block->columns[i] + (step.exists ? step.weight : 0), step.exists,
                 LOAD_WORDS);
    }
#endif
  }
  commit_copies();
}

INLINE void open_block(Block* block, GLOBAL const Word* input, GLOBAL const Word* weights,
                       LOCAL Word* ring) {
  place_block(block, block_number());
  share_tiles(block, CEIL_DIV(block->part.steps, DEPTH_BLOCK));
  block->input = input;
  block->weights = weights;
  block->ring = ring;
  const int first = thread_number() / LOADS_ACROSS;
  UNROLL_ALL for (int i = 0; i < ROW_LOADS; ++i) {
    const Index row = block->first_row + first + i * LINES_AT_ONCE;
    block->rows[i] = row_of(&block->part, ROWS % BLOCK_ROWS == 0 ? row : least(row, ROWS - 1));
  }
  UNROLL_ALL for (int i = 0; i < COLUMN_LOADS; ++i) {
    const Index column = block->first_column + first + i * LINES_AT_ONCE;
    block->columns[i] =
        column_at(&block->part, COLUMNS % BLOCK_COLUMNS == 0 ? column : least(column, COLUMNS - 1));
  }
  UNROLL_BY(1) for (int tile = 0; tile < TILES_AHEAD; ++tile) load_tile(block, tile);
}

// Waits for this thread's copies of a tile. The others' are there after a barrier.
INLINE LOCAL const Word* await_tile(const Block* block, Index tile) {
  if (STAGES == 1) {
    synchronise();
    load_tile(block, tile);
  }
  await_copies(STAGES > 1 ? TILES_AHEAD - 1 : 0);
  return block->ring + tile % STAGES * STAGE_WORDS;
}

// After that barrier, this starts the copies into the stage that has come free.
INLINE void refill(const Block* block, Index tile) {
  if (STAGES > 1) load_tile(block, tile + TILES_AHEAD);
}
