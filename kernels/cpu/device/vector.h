// The one header that knows an instruction set. Everything else is written over Vec.
//
// It uses the compilers' vector types and builtins, since parsing <immintrin.h> would cost each
// candidate a third of its build time.
#pragma once

#include "constants.h"

#define HONE_INLINE __attribute__((always_inline)) inline
#define HONE_UNROLL _Pragma("GCC unroll 64")

// Each kernel is one translation unit with its own constants, and an export links several.
namespace {

using Index = long;

constexpr Index kLanes = LANES;
using Vec = float __attribute__((vector_size(kLanes * 4)));
// Clang lowers an alignment only in a typedef.
typedef float UnalignedVec __attribute__((vector_size(kLanes * 4), aligned(4), may_alias));
using Lanes = int __attribute__((vector_size(kLanes * 4)));

constexpr Index min(Index a, Index b) { return a < b ? a : b; }
constexpr Index max(Index a, Index b) { return a > b ? a : b; }
constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

HONE_INLINE Vec splat(float value) { return value - Vec{}; }
HONE_INLINE Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
HONE_INLINE void store(float* to, Vec value) { *reinterpret_cast<UnalignedVec*>(to) = value; }

// Each instruction set gives:
//   multiply_add(a, b, c)       a * b + c
//   load_masked, store_masked   touch only the first `count` floats; the other lanes load as zero
//   HONE_ZIP_LOW, _HIGH         lane lists that interleave the low or high halves of two vectors
#if LANES == 16

HONE_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, 4);
}
HONE_INLINE Vec load_masked(const float* from, Index count) {
  return __builtin_ia32_loadups512_mask(from, Vec{}, (1U << count) - 1);
}
HONE_INLINE void store_masked(float* to, Vec value, Index count) {
  __builtin_ia32_storeups512_mask(to, value, (1U << count) - 1);
}
#define HONE_ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HONE_ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31

#elif LANES == 8

HONE_INLINE Lanes first_lanes(Index count) {
  return Lanes{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int>(count);
}
HONE_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return __builtin_ia32_vfmaddps256(a, b, c); }
HONE_INLINE Vec load_masked(const float* from, Index count) {
  return __builtin_ia32_maskloadps256(reinterpret_cast<const Vec*>(from), first_lanes(count));
}
HONE_INLINE void store_masked(float* to, Vec value, Index count) {
  __builtin_ia32_maskstoreps256(reinterpret_cast<Vec*>(to), first_lanes(count), value);
}
#define HONE_ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define HONE_ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15

#else

HONE_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
HONE_INLINE Vec load_masked(const float* from, Index count) {
  Vec value{};
  HONE_UNROLL for (Index lane = 0; lane < kLanes; ++lane) {
    if (lane < count) value[lane] = from[lane];
  }
  return value;
}
HONE_INLINE void store_masked(float* to, Vec value, Index count) {
  HONE_UNROLL for (Index lane = 0; lane < kLanes; ++lane) {
    if (lane < count) to[lane] = value[lane];
  }
}
#define HONE_ZIP_LOW 0, 4, 1, 5
#define HONE_ZIP_HIGH 2, 6, 3, 7

#endif

#if defined(__clang__)
#define HONE_SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define HONE_SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, Lanes{lanes})
#endif

// `count` is 0 to kLanes. Masks cost nothing where the compiler sees that it is kLanes.
HONE_INLINE Vec load(const float* from, Index count) {
  return __builtin_constant_p(count) && count == kLanes ? load(from) : load_masked(from, count);
}
HONE_INLINE void store(float* to, Vec value, Index count) {
  if (__builtin_constant_p(count) && count == kLanes) return store(to, value);
  store_masked(to, value, count);
}

// How many lanes the vector at `at` has in a run of `Total` floats.
template <Index Total>
HONE_INLINE Index lanes_at(Index at) {
  return Total % kLanes == 0 ? kLanes : min(kLanes, Total - at);
}

HONE_INLINE void transpose(Vec (&rows)[kLanes]) {
  HONE_UNROLL for (Index width = 1; width < kLanes; width *= 2) {
    Vec zipped[kLanes];
    HONE_UNROLL for (Index i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = HONE_SHUFFLE(rows[i], rows[i + kLanes / 2], HONE_ZIP_LOW);
      zipped[2 * i + 1] = HONE_SHUFFLE(rows[i], rows[i + kLanes / 2], HONE_ZIP_HIGH);
    }
    HONE_UNROLL for (Index i = 0; i < kLanes; ++i) rows[i] = zipped[i];
  }
}

}  // namespace
