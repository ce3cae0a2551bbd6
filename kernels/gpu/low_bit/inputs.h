// Brings the inputs to the workspace, in rows of PITCH floats that end in zeros, and rounds them on
// the way as schema/ops/block_gemm/definition.cc says.
#pragma once

#include "kernels/gpu/device/activations.h"
#include "kernels/gpu/device/types.h"

// As in schema/ops/block_gemm.h.
enum { kExact, kByBlocks, kByTensor };

#define RANGE_AT (ROWS * PITCH)

INLINE bool is_finite(float value) { return (bits_of(value) & INFINITY_BITS) != INFINITY_BITS; }

// One block finds the least and the most of all inputs and 0. One that is not finite makes that
// infinite.
KERNEL(ITEM_THREADS) find_range(GLOBAL const float* input, GLOBAL float* workspace) {
  SHARED_WORDS(ends, 2 * ITEM_THREADS);
  float low = 0;
  float high = 0;
  for (Index at = thread_number(); at < ROWS * DEPTH; at += ITEM_THREADS) {
    const float value = READ(input + at);
    low = MATHS(fmin)(low, value);
    high = MATHS(fmax)(high, is_finite(value) ? value : float_of(INFINITY_BITS));
  }
  ends[thread_number()] = bits_of(low);
  ends[ITEM_THREADS + thread_number()] = bits_of(high);
  synchronise();
  if (thread_number() > 0) return;
  for (int other = 1; other < ITEM_THREADS; ++other) {
    low = MATHS(fmin)(low, float_of(ends[other]));
    high = MATHS(fmax)(high, float_of(ends[ITEM_THREADS + other]));
  }
  workspace[RANGE_AT] = low;
  workspace[RANGE_AT + 1] = high;
}

INLINE float rounded_in_block(float value, GLOBAL const float* block, Index length) {
  float largest = 0;
  for (Index i = 0; i < length; ++i) {
    if (!is_finite(READ(block + i))) return float_of(NAN_BITS);
    largest = MATHS(fmax)(largest, MATHS(fabs)(READ(block + i)));
  }
  const float factor = quotient(127, largest);
  return is_finite(factor) ? MATHS(rint)(value * factor) * quotient(largest, 127) : 0;
}

INLINE float rounded_in_range(float value, float low, float high) {
  if (!is_finite(high - low)) return float_of(NAN_BITS);
  const float step = quotient(high - low, 255);
  const float scale = step == 0 ? 1 : step;
  const float zero = between(MATHS(rint)(quotient(-low, scale)), 0, 255);
  return (between(MATHS(rint)(quotient(value, scale)) + zero, 0, 255) - zero) * scale;
}

// A thread for each float.
KERNEL(ITEM_THREADS) stage_inputs(GLOBAL const float* input, GLOBAL float* workspace) {
  Index row = item_number();
  const Index at = take(&row, PITCH);
  if (row >= ROWS) return;
  input += row * DEPTH;
  const Index first = at / BLOCK * BLOCK;
  float value = at < DEPTH ? READ(input + at) : 0;
  if (ROUNDING == kByBlocks && at < DEPTH)
    value = rounded_in_block(value, input + first, least(BLOCK, DEPTH - first));
  if (ROUNDING == kByTensor)
    value = rounded_in_range(value, workspace[RANGE_AT], workspace[RANGE_AT + 1]);
  workspace[item_number()] = value;
}
