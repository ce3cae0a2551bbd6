// The types of a workload's tensors, and the 32-bit words that a reduction steps through. A word
// holds PER_WORD adjacent elements: one float, two halves, four bytes or 32
// bits.
#pragma once

#include "kernels/gpu/device/types.h"

// As in schema/workload.h.
enum { kPlain, kPerTensor, kPerChannel, kMinMax };
enum { kXor, kAnd, kBipolar, kMixed };

#define FLOAT_SUMS (INPUT_TYPE <= BF16)
#define HAS_ZERO_POINTS (QUANT == kPerTensor || QUANT == kPerChannel)
#define HAS_SCALES (HAS_ZERO_POINTS && RESULT_TYPE != S32)
#define REQUANTISES (RESULT_TYPE == S8 || RESULT_TYPE == U8)
#define UNIT_BYTES BYTES_OF(INPUT_TYPE)
#define RESULT_BYTES BYTES_OF(RESULT_TYPE)
#define PER_UNIT (INPUT_TYPE == B1 ? 8 : 1)

// What the input and the weights are stored in.
#if INPUT_TYPE == F32
typedef Word Unit;
#elif FLOAT_SUMS
typedef unsigned short Unit;
#else
typedef unsigned char Unit;
#endif

#if RESULT_TYPE == F32 || RESULT_TYPE == S32
typedef Word Result;
#elif RESULT_TYPE <= BF16
typedef unsigned short Result;
#else
typedef unsigned char Result;
#endif

// Sums of integers are unsigned, so that they may wrap.
#if FLOAT_SUMS
typedef float Sum;
#define sum_of_bits float_of
#define bits_of_sum bits_of
#else
typedef Word Sum;
#define sum_of_bits(bits) (bits)
#define bits_of_sum(sum) (sum)
#endif

// Gives a word of this one element.
INLINE Word widened(Word bits) {
  return IS_TF32 ? to_tf32(bits) : FLOAT_SUMS ? bits_of(real_of(INPUT_TYPE, bits)) : bits;
}

// The word of the elements from `first` on, of which `left` remain; the rest of it is zero. The
// units that hold them lie `stride` apart.
INLINE Word gather_word(GLOBAL const Unit* units, Index stride, Index first, Index left) {
  if (left <= 0) return 0;
  units += first / PER_UNIT * stride;
  if (PER_WORD == 1) return widened(READ(units));
  // A group's bits can start inside a byte.
  const int skipped = first % PER_UNIT;
  const int count = least(left, PER_WORD);
  unsigned long gathered = 0;
  UNROLL_ALL for (int i = 0; i < PER_WORD / PER_UNIT + (PER_UNIT > 1); ++i) {
    if (i * PER_UNIT < skipped + count)
      gathered |= (unsigned long)READ(units + i * stride) << i * 8 * sizeof(Unit);
  }
  return (Word)(gathered >> skipped) & 0xffffffffU >> (PER_WORD - count) * (32 / PER_WORD);
}

// Adds the products of two words' elements. For bits it counts those set on both sides.
INLINE Sum dot_words(Word a, Word b, Sum sum) {
#if FLOAT_SUMS
  if (PER_WORD == 1) return sum + float_of(a) * float_of(b);
  sum += real_of(INPUT_TYPE, a & 0xffff) * real_of(INPUT_TYPE, b & 0xffff);
  return sum + real_of(INPUT_TYPE, a >> 16) * real_of(INPUT_TYPE, b >> 16);
#else
  if (PER_WORD == 1) return sum + a * b;
  return PER_WORD == 4 ? dot_bytes(a, b, sum) : sum + count_bits(a & b);
#endif
}

// A word of elements that are all 1.
#define ONES (PER_WORD == 32 ? 0xffffffffU : 0x01010101U)
