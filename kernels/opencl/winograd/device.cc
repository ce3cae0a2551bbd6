// The GEMMs of Winograd convolution, in vectors.
#include "kernels/gpu/winograd/matrices.h"
// This builds on it.
#include "kernels/opencl/device/vector_tile.h"

KERNEL(THREADS) multiply(GLOBAL Word* workspace, GLOBAL const Word* weights) {
  SHARED_WORDS(staged, STAGED_WORDS);
  const Block block = open_block(weights, false);
  if (is_idle(&block)) return;
  Tile tile;
  multiply_tile(&tile, &block, workspace + INPUT_AT, 0, staged, false);
  UNROLL_ALL for (int at = 0; at < ROWS_PER_THREAD * VECTORS_PER_THREAD; ++at) {
    const Index row = block.first_row + block.row + at / VECTORS_PER_THREAD;
    const Index column = block.first_column + block.column + at % VECTORS_PER_THREAD * VECTOR_WIDTH;
    if (row >= ROWS || column >= COLUMNS) continue;
    const Words bits = WIDE(as_uint)(tile.sums[at / VECTORS_PER_THREAD][at % VECTORS_PER_THREAD]);
    GLOBAL Word* to = workspace + product_at(&block.part, row, column);
    if (COLUMNS % VECTOR_WIDTH == 0 || column + VECTOR_WIDTH <= COLUMNS) {
      WIDE(vstore)(bits, 0, to);
      continue;
    }
    Word lanes[VECTOR_WIDTH];
    WIDE(vstore)(bits, 0, lanes);
    UNROLL_ALL for (int i = 0; i < COLUMNS % VECTOR_WIDTH; ++i) to[i] = lanes[i];
  }
}
