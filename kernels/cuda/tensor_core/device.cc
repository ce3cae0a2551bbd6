// GEMM, and convolution as an implicit GEMM, on the tensor cores. Blocks and stages are those of
// the tiled family. A warp holds its part of a block as fragments of 16 rows by 8 columns.
//
// Counted in words, every type has the same fragments. With lane = 4g + t, and for 8 steps:
//
//   a[0] row g, step t        a[2] row g, step 4 + t         b0 column g, step t
//   a[1] row g + 8, step t    a[3] row g + 8, step 4 + t     b1 column g, step 4 + t
#define FRAGMENTS (COLUMNS_PER_WARP / 8)

#include "kernels/gpu/device/windows.h"
// This builds on it.
#include "kernels/gpu/device/pipeline.h"
// Last, since it needs a Block.
#include "kernels/cuda/device/fragments.h"

constexpr int kDown = ROWS_PER_WARP / 16;

// sm_75 can only count the bits that differ. Later processors are best at those set on both sides.
constexpr bool kCountsDifferences = PER_WORD == 32 && __CUDA_ARCH__ < 800;

INLINE void multiply_fragments(Sum (&sums)[4], const Word (&a)[4], Word b0, Word b1) {
#if __CUDA_ARCH__ >= 800 && FLOAT_SUMS
  if (INPUT_TYPE == F32) mma_m16n8k8_tf32(sums, a, b0, b1);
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
  Sum sums[kDown][FRAGMENTS][4];
  // The sums of each side alone, which are its products with a constant.
  Sum inputs[kDown][4];
  Sum weights[FRAGMENTS][4];
};

// A side that is read where it lies has not been rounded on its way.
INLINE void round_fragments(Word (&words)[4], bool is_rounded) {
  UNROLL_ALL for (Word& word : words) word = IS_TF32 && !is_rounded ? to_tf32(word) : word;
}

// Multiplies the eight steps from this quad on.
INLINE void multiply_steps(WarpTile& tile, const Word* rows, int quad, bool sums_inputs) {
  const int lane = thread_number() % 32;
  const Word* columns = rows + BLOCK_ROWS * DEPTH_BLOCK;
  Word a[kDown][4];
  UNROLL_ALL for (int i = 0; i < kDown; ++i) {
    load_matrices(a[i],
                  rows + (tile.row + 16 * i) * DEPTH_BLOCK + quad_at(lane % 16, quad + lane / 16));
    round_fragments(a[i], STAGES_INPUT);
  }
  UNROLL_ALL for (int j = 0; j < FRAGMENTS; j += 2) {
    Word b[4];
    if (COLUMNS_ACROSS) {
      load_transposed(
          b, columns + quad_in_strips(8 * quad + lane % 16, tile.column / 8 + j + lane / 16));
    } else {
      load_matrices(b, columns + (tile.column + 8 * j) * DEPTH_BLOCK +
                           quad_at(lane / 16 * 8 + lane % 8, quad + lane / 8 % 2));
    }
    round_fragments(b, PACKS_WEIGHTS);
    UNROLL_ALL for (int half = 0; half < 2; ++half) {
      const Word zeros[4] = {};
      UNROLL_ALL for (int i = 0; i < kDown; ++i)
          multiply_fragments(tile.sums[i][j + half], a[i], b[2 * half], b[2 * half + 1]);
      if (kCountsDifferences)
        multiply_fragments(tile.weights[j + half], zeros, b[2 * half], b[2 * half + 1]);
    }
  }
  if (!sums_inputs) return;
  constexpr Word kCounter = kCountsDifferences ? 0 : ONES;
  UNROLL_ALL for (int i = 0; i < kDown; ++i)
      multiply_fragments(tile.inputs[i], a[i], kCounter, kCounter);
}

LIMITED_KERNEL(THREADS, REGISTER_LIMIT)
multiply(const Word* input, const Word* weights, OUTPUT_PARAMETERS) {
  SHARED_WORDS(ring, STAGES * STAGE_WORDS);
  Block block;
  open_block(&block, input + INPUT_AT, weights, ring);
  const int warp = thread_number() / 32;
  WarpTile tile = {
      warp / COLUMN_WARPS * ROWS_PER_WARP, warp % COLUMN_WARPS * COLUMNS_PER_WARP, {}, {}, {}};
  const bool sums_inputs = kCountsDifferences || wants_input_sums(packed);
  UNROLL_BY(1) for (Index number = 0; number < block.tiles; ++number) {
    const Word* stage = await_tile(&block, number);
    synchronise();
    // The next copies find their addresses while the tensor cores already have work.
    multiply_steps(tile, stage, 0, sums_inputs);
    refill(&block, number);
    UNROLL_ALL for (int quad = 2; quad < QUADS; quad += 2)
        multiply_steps(tile, stage, quad, sums_inputs);
  }

  const Output output = open_output(OUTPUT_ARGUMENTS);
  UNROLL_ALL for (int i = 0; i < kDown; ++i) {
    Sum sums[4 * FRAGMENTS];
    UNROLL_ALL for (int at = 0; at < 4 * FRAGMENTS; ++at) {
      sums[at] = tile.sums[i][at / 4][at % 4];
      if (kCountsDifferences)
        sums[at] = (tile.inputs[i][at % 4] + tile.weights[at / 4][at % 2] - sums[at]) / 2;
    }
    write_fragments(sums, tile.inputs[i], &block, &output, tile.row + 16 * i, tile.column);
  }
}
