// Max pooling. A thread has a vector of channels, at PIXELS_PER_THREAD neighbouring pixels of an
// output line. With channels first each plane is an image of one channel.
//
// Values are compared as integer keys. Those order floats as their values do, but with any NaN on
// top.
#include "kernels/gpu/device/types.h"

#define SPARE_BITS (32 - 8 * ELEMENT_BYTES)
// A float has so many NaNs of each sign. Less that, minus infinity is lowest and those below it
// wrap round.
#define NANS (((1U << MANTISSA_BITS) - 1) << SPARE_BITS)
#define VECTORS (PIXEL_ELEMENTS / VECTOR_WIDTH)
#define VECTOR_BYTES (VECTOR_WIDTH * ELEMENT_BYTES)
#define RUNS CEIL_DIV(OUT_W, PIXELS_PER_THREAD)

// This turns an element in the high bits of a word into two's complement, and back.
INLINE Word flipped(Word high) {
  if (MANTISSA_BITS == 0) return IS_SIGNED ? high : high ^ 0x80000000U;
  return high ^ (Word)((int)high >> 31) >> (SPARE_BITS + 1) << SPARE_BITS;
}

INLINE void take_larger(int* largest, GLOBAL const char* from) {
  Word words[VECTOR_WIDTH + 3];
  read_bytes(words, from, VECTOR_BYTES);
  UNROLL_ALL for (int j = 0; j < VECTOR_WIDTH; ++j) {
    const int key = (int)(flipped(element_in(words, j, ELEMENT_BYTES) << SPARE_BITS) - NANS);
    largest[j] = key > largest[j] ? key : largest[j];
  }
}

KERNEL(THREADS) max_pool(GLOBAL const char* input, GLOBAL char* output) {
  Index line = block_number() * THREADS + thread_number();
  const Index channel = take(&line, VECTORS) * VECTOR_WIDTH;
  const Index first = take(&line, RUNS) * PIXELS_PER_THREAD;
  if (line >= PLANES * OUT_D * OUT_H) return;

  int largest[PIXELS_PER_THREAD][VECTOR_WIDTH];
  UNROLL_ALL for (int i = 0; i < PIXELS_PER_THREAD * VECTOR_WIDTH; ++i)
      largest[i / VECTOR_WIDTH][i % VECTOR_WIDTH] = (int)0x80000000U;
  for (Index tap = 0; tap < FILTER_D * FILTER_H; ++tap) {
    const Index z = line / OUT_H % OUT_D * STRIDE_D - PAD_D + tap / FILTER_H * DILATION_D;
    const Index y = line % OUT_H * STRIDE_H - PAD_H + tap % FILTER_H * DILATION_H;
    if (z < 0 || z >= IN_D || y < 0 || y >= IN_H) continue;
    const Index row = ((line / (OUT_H * OUT_D) * IN_D + z) * IN_H + y) * IN_W;
    for (Index across = 0; across < FILTER_W; ++across) {
      UNROLL_ALL for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
        const Index x = (first + i) * STRIDE_W - PAD_W + across * DILATION_W;
        if (x >= 0 && x < IN_W)
          take_larger(largest[i], input + ((row + x) * PIXEL_ELEMENTS + channel) * ELEMENT_BYTES);
      }
    }
  }
  UNROLL_ALL for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
    Word words[VECTOR_WIDTH + 3];
    UNROLL_ALL for (int j = 0; j < VECTOR_WIDTH; ++j)
        put_element(words, j, ELEMENT_BYTES, flipped((Word)largest[i][j] + NANS) >> SPARE_BITS);
    const Index at = (line * OUT_W + first + i) * PIXEL_ELEMENTS + channel;
    if (first + i < OUT_W) write_bytes(output + at * ELEMENT_BYTES, words, VECTOR_BYTES);
  }
}
