// Copies or sums the slices that the indices name. A thread has LOAD_BYTES of one of the output's.
#include "kernels/gpu/device/types.h"

#define SLICE_LOADS (INNER * ELEMENT_BYTES / LOAD_BYTES)

INLINE Index slice_at(GLOBAL const void* indices, Index at) {
  const long given = INDEX_BYTES == 8 ? READ((GLOBAL const long*)indices + at)
                                      : READ((GLOBAL const int*)indices + at);
  const long slice = given < 0 ? given + SIZE : given;
  return slice < 0 ? 0 : slice >= SIZE ? SIZE - 1 : slice;
}

KERNEL(THREADS)
gather(GLOBAL const char* input, GLOBAL const void* indices, GLOBAL const float* weights,
       GLOBAL char* output) {
  const Index item = block_number() * THREADS + thread_number();
  Index block = item;
  const Index load = take(&block, SLICE_LOADS);
  const Index pick = take(&block, PICKS);
  if (block >= OUTER) return;
  input += (block * SIZE * SLICE_LOADS + load) * LOAD_BYTES;
  Word words[4] = {0};
  if (TAPS == 0)
    read_bytes(words, input + slice_at(indices, pick) * SLICE_LOADS * LOAD_BYTES, LOAD_BYTES);
  UNROLL_BY(4) for (Index tap = pick * TAPS; tap < (pick + 1) * TAPS; ++tap) {
    const float weight = READ(weights + tap);
    if (weight == 0) continue;
    Word values[4];
    read_bytes(values, input + slice_at(indices, tap) * SLICE_LOADS * LOAD_BYTES, LOAD_BYTES);
    UNROLL_ALL for (int i = 0; i < LOAD_BYTES / 4; ++i) words[i] =
        bits_of(float_of(words[i]) + weight * float_of(values[i]));
  }
  write_bytes(output + item * LOAD_BYTES, words, LOAD_BYTES);
}
