// Vectors of 32-bit lanes. This header, instructions.h and neon.h know an instruction set.
//
// They use the compilers' vector types and builtins, since parsing <immintrin.h> would cost each
// candidate a third of its build time.
#pragma once

#include "kernels/cpu/device/basics.h"

// The portable forms work at any width. So a processor that lacks an instruction set can still test
// all of its kernels but the instructions themselves.
#if LANES == 16 && defined(__AVX512F__)
#define HONE_X86_BITS 512
#elif LANES == 8 && defined(__AVX2__)
#define HONE_X86_BITS 256
#else
#define HONE_X86_BITS 0
#endif
#if LANES == 4 && defined(__aarch64__)
#define HONE_NEON 1
#else
#define HONE_NEON 0
#endif

namespace {

constexpr Index kLanes = LANES;

template <class T, Index Count>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Count * sizeof(T))));
};
template <class T, Index Count = kLanes>
using Vector = typename VectorOf<T, Count>::Type;

using Vec = Vector<float>;
using Ints = Vector<int>;
using Uints = Vector<Uint>;  // For bits, and for sums that may wrap.
// Clang lowers an alignment only in a typedef.
typedef float UnalignedVec __attribute__((vector_size(kLanes * 4), aligned(4), may_alias));

// The same bits as another type of vector.
template <class To, class From>
HONE_INLINE To as(From bits) {
  return reinterpret_cast<To>(bits);
}

HONE_INLINE Vec splat(float value) { return value - Vec{}; }
HONE_INLINE Uints splat(Uint value) { return value + Uints{}; }
HONE_INLINE Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
HONE_INLINE void store(float* to, Vec value) { *reinterpret_cast<UnalignedVec*>(to) = value; }

template <int... Lane>
struct LaneList {
  static constexpr Ints kNumbers = {Lane...};
};
template <int Count, int... Lane>
struct FirstLanes : FirstLanes<Count - 1, Count - 1, Lane...> {};
template <int... Lane>
struct FirstLanes<0, Lane...> : LaneList<Lane...> {};
using AllLanes = FirstLanes<kLanes>;
constexpr Ints kLaneNumbers = AllLanes::kNumbers;

using HalfVec = Vector<float, kLanes / 2>;

template <int... Lane>
HONE_INLINE HalfVec low_half(Vec whole, LaneList<Lane...>) {
  return HalfVec{whole[Lane]...};
}
HONE_INLINE HalfVec low_half(Vec whole) { return low_half(whole, FirstLanes<kLanes / 2>{}); }
template <int... Lane>
HONE_INLINE Vec twice(HalfVec half, LaneList<Lane...>) {
  return Vec{half[Lane % (kLanes / 2)]...};
}
HONE_INLINE Vec twice(HalfVec half) { return twice(half, AllLanes{}); }

// Each instruction set gives:
//   multiply_add(a, b, c)       a * b + c
//   load_masked                 touches only lanes `begin` to `end`; the others load as zero
//   store_masked                touches only the first `count` lanes
//   lanes_set                   a bit for each lane in which a comparison holds
#if HONE_X86_BITS == 512

HONE_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, 4);
}
HONE_INLINE Vec load_masked(const float* from, Index begin, Index end) {
  return __builtin_ia32_loadups512_mask(from, Vec{}, (1U << end) - (1U << begin));
}
HONE_INLINE void store_masked(float* to, Vec value, Index count) {
  __builtin_ia32_storeups512_mask(to, value, (1U << count) - 1);
}
HONE_INLINE Uint lanes_set(Ints mask) {
  return __builtin_ia32_cmpd512_mask(mask, Ints{}, 4, 0xffff);
}

#elif HONE_X86_BITS == 256

// The newest Clang has only the general builtin.
#if defined(__clang__) && __clang_major__ >= 17
HONE_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return __builtin_elementwise_fma(a, b, c); }
#else
HONE_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return __builtin_ia32_vfmaddps256(a, b, c); }
#endif
HONE_INLINE Vec load_masked(const float* from, Index begin, Index end) {
  return __builtin_ia32_maskloadps256(
      reinterpret_cast<const Vec*>(from),
      (kLaneNumbers >= static_cast<int>(begin)) & (kLaneNumbers < static_cast<int>(end)));
}
HONE_INLINE void store_masked(float* to, Vec value, Index count) {
  // On AMD's processors a masked store takes a dozen cycles, and these take up to three.
  if (__builtin_constant_p(count) && count < kLanes) {
    auto part = __builtin_ia32_vextractf128_ps256(value, 0);
    if (count >= 4) {
      __builtin_memcpy(to, &part, sizeof part);
      part = __builtin_ia32_vextractf128_ps256(value, 1);
    }
    to += count & 4;
    if ((count & 2) != 0) write(reinterpret_cast<double*>(to), as<Vector<double, 2>>(part)[0]);
    if ((count & 1) != 0) write(to + (count & 2), static_cast<float>(part[count & 2]));
    return;
  }
  __builtin_ia32_maskstoreps256(reinterpret_cast<Vec*>(to), kLaneNumbers < static_cast<int>(count),
                                value);
}
HONE_INLINE Uint lanes_set(Ints mask) { return __builtin_ia32_movmskps256(as<Vec>(mask)); }

#else

HONE_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
HONE_INLINE Vec load_masked(const float* from, Index begin, Index end) {
  Vec value{};
  HONE_UNROLL for (Index lane = 0; lane < kLanes; ++lane) {
    if (lane >= begin && lane < end) value[lane] = read(from + lane);
  }
  return value;
}
HONE_INLINE void store_masked(float* to, Vec value, Index count) {
  HONE_UNROLL for (Index lane = 0; lane < kLanes; ++lane) {
    if (lane < count) write(to + lane, static_cast<float>(value[lane]));
  }
}
HONE_INLINE Uint lanes_set(Ints mask) {
  Uint bits = 0;
  HONE_UNROLL for (Index lane = 0; lane < kLanes; ++lane) bits |= mask[lane] & 1U << lane;
  return bits;
}

#endif

// Masks cost nothing where the compiler sees that they leave out no lane.
HONE_INLINE Vec load(const float* from, Index begin, Index end) {
  return known_equal(begin, 0) && known_equal(end, kLanes) ? load(from)
                                                           : load_masked(from, begin, end);
}
HONE_INLINE Vec load(const float* from, Index count) { return load(from, 0, count); }
HONE_INLINE void store(float* to, Vec value, Index count) {
  if (known_equal(count, kLanes)) return store(to, value);
  store_masked(to, value, count);
}
HONE_INLINE Uints load(const Uint* from, Index count = kLanes) {
  return as<Uints>(load(reinterpret_cast<const float*>(from), count));
}
HONE_INLINE void store(Uint* to, Uints value, Index count = kLanes) {
  store(reinterpret_cast<float*>(to), as<Vec>(value), count);
}

// How many lanes the vector at `at` has in a run of `Total`.
template <Index Total>
HONE_INLINE Index lanes_at(Index at) {
  return Total % kLanes == 0 ? kLanes : min(kLanes, Total - at);
}

HONE_INLINE Vec to_floats(Uints whole) { return __builtin_convertvector(as<Ints>(whole), Vec); }

// NaN passes through both. GCC would compare and blend.
HONE_INLINE Vec at_least(Vec value, float least) {
#if HONE_X86_BITS > 0
  __asm__("vmaxps %1, %2, %0" : "=v"(value) : "v"(value), "v"(splat(least)));
  return value;
#elif HONE_NEON
  __asm__("fmax %0.4s, %1.4s, %2.4s" : "=w"(value) : "w"(value), "w"(splat(least)));
  return value;
#else
  return splat(least) > value ? splat(least) : value;
#endif
}
HONE_INLINE Vec at_most(Vec value, float most) {
#if HONE_X86_BITS > 0
  __asm__("vminps %1, %2, %0" : "=v"(value) : "v"(value), "v"(splat(most)));
  return value;
#elif HONE_NEON
  __asm__("fmin %0.4s, %1.4s, %2.4s" : "=w"(value) : "w"(value), "w"(splat(most)));
  return value;
#else
  return splat(most) < value ? splat(most) : value;
#endif
}

// Adding this rounds a small float to a whole number, ties to even, which ends up in the low bits.
constexpr float kRounder = 0x1.8p23F;

}  // namespace
