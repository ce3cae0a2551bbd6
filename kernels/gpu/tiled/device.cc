// GEMM, and convolution as an implicit GEMM, on a GPU's ordinary cores:
//
//   for each block of the output, and each of SPLIT_K shares of the reduction     a thread block
//     for each DEPTH_BLOCK of steps                                               a stage
//       for each quad of steps:  a thread's tile += its rows * its columns        registers
#define ROW_SUMS COLUMNS_PER_THREAD
#define COLUMN_OF(i) ((i)*COLUMN_THREADS)
#define RUN (COLUMN_THREADS == 1 ? COLUMNS_PER_THREAD : 1)

#include "kernels/gpu/device/windows.h"
// This builds on it.
#include "kernels/gpu/device/thread_tile.h"
// Last, since it needs a Block.
#include "kernels/gpu/device/rows.h"

LIMITED_KERNEL(THREADS, REGISTER_LIMIT)
multiply(GLOBAL const Word* input, GLOBAL const Word* weights, OUTPUT_PARAMETERS) {
  SHARED_WORDS(ring, STAGES * STAGE_WORDS);
  Block block;
  open_block(&block, input + INPUT_AT, weights, ring);
  ThreadTile tile;
  place_thread(&tile, OUTPUT_CHANNELS_FIRST);
  multiply_tiles(&tile, &block, wants_input_sums(packed));
  const Output output = open_output(OUTPUT_ARGUMENTS);
  UNROLL_ALL for (int i = 0; i < ROWS_PER_THREAD; ++i) {
    write_row(tile.sums[i], tile.inputs[i], &block, &output, tile.row + i * ROW_THREADS,
              tile.column);
  }
}
