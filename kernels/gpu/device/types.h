// Elements of any type as the low bits of words, and loads and stores of several at once.
#pragma once

#include "kernels/gpu/device/platform.h"

// As in schema/workload.h.
#define F32 0
#define F16 1
#define BF16 2
#define S32 3
#define S8 4
#define U8 5
#define B1 6
#define S64 7
#define BOOL 8
#define BYTES_OF(type) \
  ((type) == S64 ? 8 : (type) == F32 || (type) == S32 ? 4 : (type) <= BF16 ? 2 : 1)

#define INFINITY_BITS 0x7f800000U
#define NAN_BITS 0x7fc00000U

INLINE bool is_nan(float value) { return (bits_of(value) & 0x7fffffff) > INFINITY_BITS; }

INLINE int whole_of(int type, Word bits) { return type == S8 ? (int)(signed char)bits : (int)bits; }

INLINE float real_of(int type, Word bits) {
  if (type == F16) return from_half(bits);
  if (type <= BF16) return float_of(type == BF16 ? bits << 16 : bits);
  return (float)whole_of(type, bits);
}

// To a float type, with ties to even.
INLINE Word rounded_to(int type, float value) {
  return type == F16 ? to_half(value) : type == BF16 ? to_bfloat(value) : bits_of(value);
}

// Ties go away from zero. The tensor cores ignore the low bits, where a NaN may have all of its
// own.
INLINE Word to_tf32(Word bits) {
  return is_nan(float_of(bits)) ? NAN_BITS : (bits + 0x1000) & 0xffffe000U;
}

// These two move 1, 2, 4 or 8 bytes, or a multiple of 16, which are aligned to that or to 16.
INLINE void read_bytes(Word* to, GLOBAL const void* from, int bytes) {
  if (bytes == 1) *to = READ((GLOBAL const unsigned char*)from);
  if (bytes == 2) *to = READ((GLOBAL const unsigned short*)from);
  if (bytes == 4) *to = READ((GLOBAL const Word*)from);
  if (bytes == 8) read_pair(to, (GLOBAL const Word*)from);
  UNROLL_ALL for (int at = 0; at < bytes / 16 * 4; at += 4)
      read_quad(to + at, (GLOBAL const Word*)from + at);
}
INLINE void write_bytes(GLOBAL void* to, const Word* from, int bytes) {
  if (bytes == 1) *(GLOBAL unsigned char*)to = *from;
  if (bytes == 2) *(GLOBAL unsigned short*)to = *from;
  if (bytes == 4) *(GLOBAL Word*)to = *from;
  if (bytes == 8) write_pair((GLOBAL Word*)to, from);
  UNROLL_ALL for (int at = 0; at < bytes / 16 * 4; at += 4)
      write_quad((GLOBAL Word*)to + at, from + at);
}

// The words hold elements of up to four `bytes` side by side. They must be put in in order.
INLINE Word element_in(const Word* words, int index, int bytes) {
  return words[index * bytes / 4] >> index * bytes % 4 * 8 & 0xffffffffU >> (32 - 8 * bytes);
}
INLINE void put_element(Word* words, int index, int bytes, Word bits) {
  const int shift = index * bytes % 4 * 8;
  words[index * bytes / 4] = shift == 0 ? bits : words[index * bytes / 4] | bits << shift;
}

// These two take one element of an array of floats of any type.
INLINE float read_real(int type, GLOBAL const void* array, Index at) {
  Word bits[2];
  read_bytes(bits, (GLOBAL const char*)array + (long)at * BYTES_OF(type), BYTES_OF(type));
  return real_of(type, bits[0]);
}
INLINE void write_real(int type, GLOBAL void* array, Index at, float value) {
  const Word bits[2] = {rounded_to(type, value), 0};
  write_bytes((GLOBAL char*)array + (long)at * BYTES_OF(type), bits, BYTES_OF(type));
}
