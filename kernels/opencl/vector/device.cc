// GEMM, and convolution as an implicit GEMM, for GPUs whose local memory is no faster than their
// caches:
//
//   for each tile of the output, and each of SPLIT_K shares of the channels       a work item
//     for each tap and each LOAD_WORDS:  the tile += its rows * its panel         vectors
#define ROW_SUMS PANEL_COLUMNS
#define COLUMN_OF(i) (i)
#define RUN PANEL_COLUMNS

#include "kernels/gpu/device/windows.h"
// This builds on it.
#include "kernels/opencl/device/vector_tile.h"
// Last, since it needs a Block.
#include "kernels/gpu/device/rows.h"

KERNEL(THREADS)
multiply(GLOBAL const Word* input, GLOBAL const Word* weights,
         OUTPUT_PARAMETERS AND_IMAGE_PARAMETER) {
  SHARED_WORDS(staged, STAGED_WORDS);
  const Block block = open_block(weights, OUTPUT_CHANNELS_FIRST);
  if (is_idle(&block)) return;
  Tile tile;
  multiply_tile(&tile, &block, input + INPUT_AT, weights + ZEROS_AT, staged,
                wants_input_sums(packed) AND_IMAGE);
  const Output output = open_output(OUTPUT_ARGUMENTS);
  UNROLL_ROWS for (int i = 0; i < ROWS_PER_THREAD; ++i) {
    Sum sums[PANEL_COLUMNS];
    take_row(&tile, i, sums);
    write_row(sums, tile.inputs[i], &block, &output, block.row + i, block.column);
  }
}
