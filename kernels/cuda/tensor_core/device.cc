// GEMM, and convolution as an implicit GEMM, on the tensor cores. Blocks and stages are those of
// the tiled family. A warp holds its part of a block as fragments of 16 rows by 8 columns.
//
// Counted in words, every type has the same fragments. With lane = 4g + t, and for 8 steps:
//
//   a[0] row g, step t        a[2] row g, step 4 + t         b0 column g, step t
//   a[1] row g + 8, step t    a[3] row g + 8, step 4 + t     b1 column g, step 4 + t
//   sums[0] and sums[1] are row g at columns 2t and 2t + 1; sums[2] and sums[3] are row g + 8
#define ROW_SUMS (COLUMNS_PER_WARP / 4)
#define COLUMN_OF(i) ((i) / 2 * 8 + (i) % 2)

#include "kernels/gpu/device/windows.h"
// This builds on it.
#include "kernels/gpu/device/pipeline.h"
#include "kernels/gpu/device/rows.h"

constexpr int kDown = ROWS_PER_WARP / 16;
constexpr int kAcross = COLUMNS_PER_WARP / 8;

// sm_75 can only count the bits that differ. Later processors are best at those set on both sides.
constexpr bool kCountsDifferences = PER_WORD == 32 && __CUDA_ARCH__ < 800;

INLINE void multiply_fragments(Sum (&sums)[4], const Word (&a)[4], Word b0, Word b1) {
#if __CUDA_ARCH__ >= 800 && FLOAT_SUMS
  if (INPUT_TYPE == F16) mma_m16n8k16_f16(sums, a, b0, b1);
  if (INPUT_TYPE == BF16) mma_m16n8k16_bf16(sums, a, b0, b1);
#elif __CUDA_ARCH__ >= 800
  if (PER_WORD == 4) mma_m16n8k32(sums, a, b0, b1);
  if (PER_WORD == 32) mma_m16n8k256_and(sums, a, b0, b1);
#elif FLOAT_SUMS
  mma_m16n8k8_f16(sums, a, b0);
  mma_m16n8k8_f16(sums, a + 2, b1);
#else
  UNROLL_ALL for (int i = 0; i < 4; ++i) {
    if (PER_WORD == 4) mma_m8n8k16(sums + i % 2 * 2, a[i], i < 2 ? b0 : b1);
    if (PER_WORD == 32) mma_m8n8k128_xor(sums + i % 2 * 2, a[i], i < 2 ? b0 : b1);
  }
#endif
}

struct WarpTile {
  int row;  // Its first, in the block.
  int column;
  Sum sums[kDown][kAcross][4];
  // The sums of each side alone, which are its products with a constant.
  Sum inputs[kDown][4];
  Sum weights[kAcross][4];
};

INLINE void multiply_stage(WarpTile& tile, const Word* rows, bool sums_inputs) {
  const int lane = thread_number() % 32;
  const Word* columns = rows + BLOCK_ROWS * DEPTH_BLOCK;
  UNROLL_ALL for (int quad = 0; quad < QUADS; quad += 2) {
    Word a[kDown][4];
    UNROLL_ALL for (int i = 0; i < kDown; ++i) {
      load_matrices(
          a[i], rows + (tile.row + 16 * i) * DEPTH_BLOCK + quad_at(lane % 16, quad + lane / 16));
    }
    UNROLL_ALL for (int j = 0; j < kAcross; j += 2) {
      Word b[4];
      load_matrices(b, columns + (tile.column + 8 * j) * DEPTH_BLOCK +
                           quad_at(lane / 16 * 8 + lane % 8, quad + lane / 8 % 2));
      UNROLL_ALL for (int half = 0; half < 2; ++half) {
        const Word zeros[4] = {};
        UNROLL_ALL for (int i = 0; i < kDown; ++i)
            multiply_fragments(tile.sums[i][j + half], a[i], b[2 * half], b[2 * half + 1]);
        if (kCountsDifferences)
          multiply_fragments(tile.weights[j + half], zeros, b[2 * half], b[2 * half + 1]);
      }
    }
    if (!sums_inputs) continue;
    constexpr Word kCounter = kCountsDifferences ? 0 : ONES;
    UNROLL_ALL for (int i = 0; i < kDown; ++i)
        multiply_fragments(tile.inputs[i], a[i], kCounter, kCounter);
  }
}

LIMITED_KERNEL(THREADS, REGISTER_LIMIT)
multiply(const Word* input, const Word* weights, OUTPUT_PARAMETERS) {
  SHARED_WORDS(ring, STAGES * STAGE_WORDS);
  Block block;
  open_block(&block, input + INPUT_AT, weights, ring);
  const int warp = thread_number() / 32;
  const int lane = thread_number() % 32;
  WarpTile tile = {
      warp / COLUMN_WARPS * ROWS_PER_WARP, warp % COLUMN_WARPS * COLUMNS_PER_WARP, {}, {}, {}};
  const bool sums_inputs = kCountsDifferences || wants_input_sums(packed);
  UNROLL_BY(1)
  for (Index number = 0; number < block.tiles; ++number)
    multiply_stage(tile, next_stage(&block, number), sums_inputs);

  const Output output = open_output(OUTPUT_ARGUMENTS);
  UNROLL_ALL for (int eighth = 0; eighth < 2 * kDown; ++eighth) {
    const Sum inputs = tile.inputs[eighth / 2][eighth % 2 * 2];
    Sum sums[ROW_SUMS];
    UNROLL_ALL for (int i = 0; i < ROW_SUMS; ++i) {
      sums[i] = tile.sums[eighth / 2][i / 2][eighth % 2 * 2 + i % 2];
      if (kCountsDifferences) sums[i] = (inputs + tile.weights[i / 2][i % 2] - sums[i]) / 2;
    }
    write_row(sums, inputs, &block, &output, tile.row + 8 * eighth + lane / 4,
              tile.column + lane % 4 * 2);
  }
}
