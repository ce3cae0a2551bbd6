// Products of a few rows, whose time goes to reading the weights once. A thread takes them straight
// from memory, for all of its rows and a few columns. DEPTH_THREADS share those sums' steps, and
// add up their parts in a fixed order. Neighbouring threads read neighbouring weights.
#define ROW_SUMS COLUMNS_PER_THREAD
#define COLUMN_OF(i) (i)
#define RUN COLUMNS_PER_THREAD

#include "kernels/gpu/device/windows.h"

typedef struct {
  Part part;
  Index split, first_row, first_column, first_tile, tiles;
  GLOBAL const Word* weights;
} Block;

#include "kernels/gpu/device/raster.h"
#include "kernels/gpu/device/rows.h"

// A row's sums are followed by that of its inputs alone.
#define HELD (COLUMNS_PER_THREAD + (FLOAT_SUMS ? 0 : 1))
// This is how far apart the threads lie that share sums.
#define DEPTH_STRIDE (READS_KN ? COLUMN_THREADS : 1)

#include "kernels/gpu/device/add_up.h"

// Gives the words of the thread's columns for LOAD_WORDS steps.
INLINE void read_weights(Word (*to)[4], const Block* block, Index column, Index first,
                         const Step* step) {
#if READS_KN
  (void)step;
  GLOBAL const Unit* units = (GLOBAL const Unit*)block->weights +
                             block->part.batch * WEIGHTS_BATCH_PITCH +
                             least(column, COLUMNS - COLUMNS_PER_THREAD);
  UNROLL_ALL for (int i = 0; i < LOAD_WORDS * PER_WORD; ++i) {
    const Index row = first * PER_WORD + i;
    Word across[COLUMNS_PER_THREAD + 3] = {0};
    if (GROUP_IN % (LOAD_WORDS * PER_WORD) == 0 || row < GROUP_IN)
      read_bytes(across, units + row * WEIGHTS_PITCH, COLUMNS_PER_THREAD * UNIT_BYTES);
    UNROLL_ALL for (int j = 0; j < COLUMNS_PER_THREAD; ++j)
        put_element(to[j], i, UNIT_BYTES, element_in(across, j, UNIT_BYTES));
  }
#else
  UNROLL_ALL for (int j = 0; j < COLUMNS_PER_THREAD; ++j) {
    const Index own = COLUMNS % BLOCK_COLUMNS == 0 ? column + j : least(column + j, COLUMNS - 1);
    read_bytes(to[j], block->weights + column_at(&block->part, own) + step->weight, 4 * LOAD_WORDS);
  }
#endif
}

KERNEL(THREADS) multiply(GLOBAL const Word* input, GLOBAL const Word* weights, OUTPUT_PARAMETERS) {
  SHARED_WORDS(parts, BLOCK_ROWS * HELD * THREADS);
  Block block;
  place_block(&block, block_number());
  share_tiles(&block, block.part.steps / LOAD_WORDS);
  block.weights = weights;
  const int depth = thread_number() / DEPTH_STRIDE % DEPTH_THREADS;
  const int column =
      thread_number() / (READS_KN ? 1 : DEPTH_THREADS) % COLUMN_THREADS * COLUMNS_PER_THREAD;
  Row rows[BLOCK_ROWS];
  Sum sums[BLOCK_ROWS][HELD];
  UNROLL_ALL for (int i = 0; i < BLOCK_ROWS; ++i) {
    rows[i] = row_of(&block.part, least(block.first_row + i, ROWS - 1));
    UNROLL_ALL for (int j = 0; j < HELD; ++j) sums[i][j] = 0;
  }
  const bool sums_inputs = wants_input_sums(packed);
  UNROLL_BY(UNROLL) for (Index tile = depth; tile < block.tiles; tile += DEPTH_THREADS) {
    const Index first = (block.first_tile + tile) * LOAD_WORDS;
    Step step = step_of(&block.part, first);
    step.exists = true;  // This spares a GEMM every test.
    Word b[COLUMNS_PER_THREAD][4];
    read_weights(b, &block, block.first_column + column, first, &step);
    UNROLL_ALL for (int i = 0; i < BLOCK_ROWS; ++i) {
      Word a[4] = {0};
      if (reads(&rows[i], &step))
        read_bytes(a, input + INPUT_AT + (rows[i].at + step.input), 4 * LOAD_WORDS);
      UNROLL_ALL for (int word = 0; word < LOAD_WORDS; ++word) {
        UNROLL_ALL for (int j = 0; j < COLUMNS_PER_THREAD; ++j) sums[i][j] =
            dot_words(a[word], b[j][word], sums[i][j]);
        if (!FLOAT_SUMS && sums_inputs)
          sums[i][HELD - 1] = dot_words(a[word], ONES, sums[i][HELD - 1]);
      }
    }
  }
  add_up(sums, depth, parts);
  const Output output = open_output(OUTPUT_ARGUMENTS);
  if (depth > 0) return;
  UNROLL_ALL for (int i = 0; i < BLOCK_ROWS; ++i)
      write_row(sums[i], sums[i][HELD - 1], &block, &output, i, column);
}
