// Max pooling. A thread has a vector of channels, at PIXELS_PER_THREAD neighbouring pixels of an
// output line. With channels first each plane is an image of one channel.
//
// Values are compared as integer keys. Those order floats as their values do, but with any NaN on
// top.
#include "constants.h"

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

#if ELEMENT_BYTES == 4
#define KEY int
#define BITS uint
#elif ELEMENT_BYTES == 2
#define KEY short
#define BITS ushort
#elif IS_SIGNED
#define KEY char
#define BITS uchar
#else
#define KEY uchar
#define BITS uchar
#endif

#if VECTOR_WIDTH == 1
#define LANES
#define LOAD(from) (*(from))
#define STORE(value, to) (*(to) = (value))
#else
#if VECTOR_WIDTH == 2
#define LANES 2
#elif VECTOR_WIDTH == 4
#define LANES 4
#elif VECTOR_WIDTH == 8
#define LANES 8
#else
#define LANES 16
#endif
#define LOAD(from) JOIN(vload, LANES)(0, from)
#define STORE(value, to) JOIN(vstore, LANES)(value, 0, to)
#endif

#define KEYS JOIN(KEY, LANES)
#define WORDS JOIN(BITS, LANES)
#define AS_KEYS(bits) JOIN(as_, KEYS)((WORDS)(bits))
#define AS_WORDS(keys) JOIN(as_, WORDS)((KEYS)(keys))

#define SIGN_BIT (8 * ELEMENT_BYTES - 1)
#define LOWEST ((KEY)(IS_SIGNED ? -(1L << SIGN_BIT) : 0))
// A float has so many NaNs of each sign. Less that, minus infinity is lowest and those below it
// wrap round.
#define NANS ((BITS)((1L << MANTISSA_BITS) - 1))
#define VECTORS (PIXEL_ELEMENTS / VECTOR_WIDTH)
#define RUNS ((OUT_W + PIXELS_PER_THREAD - 1) / PIXELS_PER_THREAD)

// This turns a float's sign and magnitude into two's complement, and back.
static inline WORDS flipped(WORDS bits) {
  if (MANTISSA_BITS == 0) return bits;
  return bits ^ (AS_WORDS(AS_KEYS(bits) >> (KEY)SIGN_BIT) >> (BITS)1);
}

__kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void max_pool(
    __global const BITS* input, __global BITS* output) {
  const long item = get_global_id(0);
  const long line = item / (VECTORS * RUNS);
  if (line >= PLANES * OUT_D * OUT_H) return;
  const long channel = item % VECTORS * VECTOR_WIDTH;
  const long first = item / VECTORS % RUNS * PIXELS_PER_THREAD;

  KEYS largest[PIXELS_PER_THREAD];
#pragma unroll
  for (int i = 0; i < PIXELS_PER_THREAD; ++i) largest[i] = LOWEST;
  for (int tap = 0; tap < FILTER_D * FILTER_H; ++tap) {
    const long z = line / OUT_H % OUT_D * STRIDE_D - PAD_D + tap / FILTER_H * DILATION_D;
    const long y = line % OUT_H * STRIDE_H - PAD_H + tap % FILTER_H * DILATION_H;
    if (z < 0 || z >= IN_D || y < 0 || y >= IN_H) continue;
    __global const BITS* row =
        input + ((line / (OUT_H * OUT_D) * IN_D + z) * IN_H + y) * IN_W * PIXEL_ELEMENTS + channel;
    for (int across = 0; across < FILTER_W; ++across) {
#pragma unroll
      for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
        const long x = (first + i) * STRIDE_W - PAD_W + across * DILATION_W;
        if (x >= 0 && x < IN_W)
          largest[i] = max(largest[i], AS_KEYS(flipped(LOAD(row + x * PIXEL_ELEMENTS)) - NANS));
      }
    }
  }
#pragma unroll
  for (int i = 0; i < PIXELS_PER_THREAD; ++i) {
    if (first + i < OUT_W)
      STORE(flipped(AS_WORDS(largest[i]) + NANS),
            output + (line * OUT_W + first + i) * PIXEL_ELEMENTS + channel);
  }
}
