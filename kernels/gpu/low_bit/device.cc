// GEMM with weights of 4 or 8 bits, on a GPU's ordinary cores. As in gemv/device.cc, a thread reads
// weights straight from memory for a few rows and columns, and DEPTH_THREADS share each sum. A load
// is two words, which lie within one block.
//
// The packed buffer has the columns' words, then a scale and a zero point for each block, then the
// bias.
#include "kernels/gpu/low_bit/inputs.h"

typedef float Sum;
#define sum_of_bits float_of
#define bits_of_sum bits_of
#define HELD COLUMNS_PER_THREAD
#define DEPTH_STRIDE 1
#define THREADS (DEPTH_THREADS * COLUMN_THREADS)

#include "kernels/gpu/device/add_up.h"

#define LOAD_WEIGHTS (64 / BITS)
#define COLUMN_WORDS (PITCH * BITS / 32)
#define BLOCKS CEIL_DIV(DEPTH, BLOCK)
#define SCALES_AT (COLUMNS * COLUMN_WORDS)
#define BIAS_AT (SCALES_AT + 2 * COLUMNS * BLOCKS)

// As in schema/ops/block_gemm.h.
enum { kMiddle, kZeroInBytes, kZeroInFloats };

// A thread for each word of the weights.
KERNEL(ITEM_THREADS)
pack_weights(GLOBAL const unsigned char* weights, GLOBAL const void* scales,
             GLOBAL const unsigned char* zeros, GLOBAL const Word* bias, GLOBAL Word* packed) {
  const Index bytes = BLOCKS * (BLOCK * BITS / 8);
  Index column = item_number();
  const Index word = take(&column, COLUMN_WORDS);
  if (column >= COLUMNS) return;
  Word bits = 0;
  for (Index at = 4 * word; at < least(4 * word + 4, bytes); ++at)
    bits |= (Word)weights[column * bytes + at] << at % 4 * 8;
  packed[item_number()] = bits;
  if (HAS_BIAS && word == 0) packed[BIAS_AT + column] = bias[column];
  if (word >= BLOCKS) return;
  const Index block = column * BLOCKS + word;
  packed[SCALES_AT + 2 * block] = bits_of(read_real(SCALE_TYPE, scales, block));
  packed[SCALES_AT + 2 * block + 1] =
      bits_of(ZERO_POINT == kMiddle        ? (float)(1 << (BITS - 1))
              : ZERO_POINT == kZeroInBytes ? (float)zeros[block]
                                           : read_real(F32, zeros, block));
}

// In the mantissa of 2^23 the bits stand for themselves, which spares a slow conversion.
INLINE float weight_of(const Word* words, int index, const Word* scale_and_zero) {
  const Word stored = words[index * BITS / 32] >> index * BITS % 32 & ((1 << BITS) - 1);
  return (float_of(0x4b000000 | stored) - 0x1p23F - float_of(scale_and_zero[1])) *
         float_of(scale_and_zero[0]);
}

INLINE void add_load(Sum (*sums)[HELD], GLOBAL const Word* input, GLOBAL const Word* packed,
                     Index first_row, Index first_column, Index at) {
  Word words[COLUMNS_PER_THREAD][2];
  Word scales[COLUMNS_PER_THREAD][2];
  UNROLL_ALL for (int j = 0; j < COLUMNS_PER_THREAD; ++j) {
    const Index column = least(first_column + j, COLUMNS - 1);
    read_pair(words[j], packed + column * COLUMN_WORDS + at / LOAD_WEIGHTS * 2);
    read_pair(scales[j], packed + SCALES_AT + 2 * (column * BLOCKS + at / BLOCK));
  }
  UNROLL_ALL for (int quad = 0; quad < LOAD_WEIGHTS; quad += 4) {
    UNROLL_ALL for (int i = 0; i < BLOCK_ROWS; ++i) {
      Word values[4];
      read_quad(values, input + least(first_row + i, ROWS - 1) * PITCH + at + quad);
      UNROLL_ALL for (int own = 0; own < 4 * COLUMNS_PER_THREAD; ++own) {
        if (DEPTH % LOAD_WEIGHTS != 0 && at + quad + own % 4 >= DEPTH) continue;
        sums[i][own / 4] +=
            float_of(values[own % 4]) * weight_of(words[own / 4], quad + own % 4, scales[own / 4]);
      }
    }
  }
}

KERNEL(THREADS)
multiply(GLOBAL const Word* input, GLOBAL const Word* packed, GLOBAL const float* residual,
         GLOBAL float* output) {
  SHARED_WORDS(parts, BLOCK_ROWS * HELD * THREADS);
  Index number = block_number();
  const Index first_row = take(&number, CEIL_DIV(ROWS, BLOCK_ROWS)) * BLOCK_ROWS;
  const Index first_column =
      (number * COLUMN_THREADS + thread_number() / DEPTH_THREADS) * COLUMNS_PER_THREAD;
  const int depth = thread_number() % DEPTH_THREADS;
  Sum sums[BLOCK_ROWS][HELD] = {{0}};
  UNROLL_BY(1)
  for (Index at = depth * LOAD_WEIGHTS; at < DEPTH; at += DEPTH_THREADS * LOAD_WEIGHTS)
    add_load(sums, input, packed, first_row, first_column, at);
  add_up(sums, depth, parts);
  UNROLL_ALL for (int own = 0; own < BLOCK_ROWS * HELD; ++own) {
    const Index row = first_row + own / HELD;
    const Index column = first_column + own % HELD;
    if (depth > 0 || row >= ROWS || column >= COLUMNS) continue;
    float value = sums[own / HELD][own % HELD];
    if (HAS_BIAS) value += float_of(READ(packed + BIAS_AT + column));
    if (HAS_RESIDUAL) value += READ(residual + row * COLUMNS + column);
    output[row * COLUMNS + column] = activate(value, 6);
  }
}
