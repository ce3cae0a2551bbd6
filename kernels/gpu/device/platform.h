// The one header under kernels/gpu that knows a GPU language. All the others are in the C that CUDA
// and OpenCL 1.2 share, and get from here:
//
//   KERNEL(threads), LIMITED_KERNEL(threads, registers)
//   INLINE, GLOBAL, LOCAL, CONSTANT, SHARED_WORDS(name, count), UNROLL_ALL, UNROLL_BY(n)
//   TABLE                                    a constant array that the compiler sees through
//   thread_number(), block_number(), synchronise()
//   READ(pointer), read_pair, read_quad      of memory that the running kernel does not write
//   local_quad, write_pair, write_quad       which like those need the alignment of their size
//   copy_words, commit_copies, await_copies  to shared memory, in the background if possible
//   float_of, bits_of, from_half, to_half, to_bfloat, dot_bytes, count_bits
//   rounded_product, quotient, square_root   which round as IEEE 754 says, and MATHS(name)
#pragma once

#include "constants.h"

#ifdef NARROW_INDEX
typedef int Index;
#else
typedef long Index;
#endif
typedef unsigned int Word;

// A kernel that multiplies no matrices has no such constants.
#ifndef SIGNED_INPUT
#define SIGNED_INPUT 0
#define SIGNED_WEIGHTS 0
#endif

#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll(count))
#define UNROLL_ALL PRAGMA(unroll)

#ifdef __OPENCL_C_VERSION__

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define LIMITED_KERNEL(threads, registers) KERNEL(threads)
#define INLINE static inline
#define GLOBAL __global
#define LOCAL __local
#define CONSTANT __constant
#define TABLE __constant
#define SHARED_WORDS(name, count) __local Word name[count] __attribute__((aligned(16)))
#define READ(pointer) (*(pointer))
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double Wide;
#else
typedef float Wide;
#endif

INLINE int thread_number(void) { return get_local_id(0); }
// A launch may come in slices, each at an offset.
INLINE Index block_number(void) {
  return get_group_id(0) + (SLICED ? get_global_offset(0) / get_local_size(0) : 0);
}
INLINE void synchronise(void) { barrier(CLK_LOCAL_MEM_FENCE); }
INLINE void read_pair(Word* to, GLOBAL const Word* from) { vstore2(vload2(0, from), 0, to); }
INLINE void read_quad(Word* to, GLOBAL const Word* from) { vstore4(vload4(0, from), 0, to); }
INLINE void write_pair(GLOBAL Word* to, const Word* from) { vstore2(vload2(0, from), 0, to); }
INLINE void write_quad(GLOBAL Word* to, const Word* from) { vstore4(vload4(0, from), 0, to); }
INLINE void local_quad(Word* to, LOCAL const Word* from) { vstore4(vload4(0, from), 0, to); }
INLINE void copy_words(LOCAL Word* to, GLOBAL const Word* from, bool wanted, int words) {
  if (words == 1) *to = wanted ? *from : 0;
  if (words == 4) vstore4(wanted ? vload4(0, from) : (uint4)0, 0, to);
}
INLINE void commit_copies(void) {}
#define await_copies(pending)
INLINE float float_of(Word bits) { return as_float(bits); }
INLINE Word bits_of(float value) { return as_uint(value); }
INLINE float from_half(Word bits) {
  const ushort narrow = bits;
  return vload_half(0, (const half*)&narrow);
}
INLINE Word to_half(float value) {
  ushort narrow;
  vstore_half_rte(value, 0, (half*)&narrow);
  return narrow;
}

// The host sets this from the device's extensions, since a compiler may claim those that it lacks.
#if ARM_DOT_LEVEL > 0
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define HAS_ARM_DOT 1
#if SIGNED_INPUT
#define as_inputs as_char4
#define as_total as_int
#else
#define as_inputs as_uchar4
#define as_total as_uint
#endif
// Arm's dot product takes one kind of byte. Flipped to the inputs' kind, signed weights are 128 too
// large.
#define FLIPS_WEIGHTS (SIGNED_INPUT != SIGNED_WEIGHTS)
#if ARM_DOT_LEVEL > 1
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
INLINE Word dot_alike(Word a, Word b, Word sum) {
  return arm_dot_acc(as_inputs(a), as_inputs(b), as_total(sum));
}
#else
INLINE Word dot_alike(Word a, Word b, Word sum) {
  return sum + arm_dot(as_inputs(a), as_inputs(b));
}
#endif
INLINE Word dot_bytes(Word a, Word b, Word sum) {
  if (!FLIPS_WEIGHTS) return dot_alike(a, b, sum);
  return dot_alike(a, b ^ 0x80808080, sum - dot_alike(a, 0x80808080, 0));
}
#else
#define HAS_ARM_DOT 0
#define FLIPS_WEIGHTS 0
INLINE Word dot_bytes(Word a, Word b, Word sum) {
  const int4 products = (SIGNED_INPUT ? convert_int4(as_char4(a)) : convert_int4(as_uchar4(a))) *
                        (SIGNED_WEIGHTS ? convert_int4(as_char4(b)) : convert_int4(as_uchar4(b)));
  return sum + products.x + products.y + products.z + products.w;
}
#endif

// OpenCL lets a division be 2.5 places off, which would show in a requantised result.
INLINE float quotient(float a, float b) {
  const float rough = a / b;
  const float mended = rough + fma(-rough, b, a) / b;
  return isfinite(mended) ? mended : rough;
}
// The same goes for a square root, by three places.
INLINE float square_root(float x) {
  const float rough = sqrt(x);
  const float mended = rough + fma(-rough, rough, x) / (rough + rough);
  return isfinite(mended) && x > 0x1p-100F ? mended : rough;
}
INLINE float rounded_product(float a, float b) {
#pragma OPENCL FP_CONTRACT OFF
  return a * b;
}
#define count_bits popcount
#define MATHS(name) name

#else

// Without a number of blocks, the compiler spills a little to fit one more.
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define LIMITED_KERNEL(threads, registers)      \
  extern "C" __global__ void __launch_bounds__( \
      threads, (registers) < 255 ? 65536 / ((threads) * (registers)) : 1)
#define INLINE __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define CONSTANT __constant__ const
#define TABLE __device__ const
#define SHARED_WORDS(name, count) Word* const name = shared_memory()
#define READ(pointer) __ldg(pointer)
typedef double Wide;

#include "kernels/cuda/device/instructions.h"

INLINE int thread_number() { return static_cast<int>(threadIdx.x); }
INLINE Index block_number() { return static_cast<Index>(blockIdx.x); }
INLINE void synchronise() { __syncthreads(); }
INLINE void take_apart(Word* to, uint4 quad) {
  to[0] = quad.x;
  to[1] = quad.y;
  to[2] = quad.z;
  to[3] = quad.w;
}
INLINE void read_quad(Word* to, const Word* from) {
  take_apart(to, __ldg(reinterpret_cast<const uint4*>(from)));
}
INLINE void read_pair(Word* to, const Word* from) {
  const uint2 pair = __ldg(reinterpret_cast<const uint2*>(from));
  to[0] = pair.x;
  to[1] = pair.y;
}
INLINE void write_pair(Word* to, const Word* from) {
  *reinterpret_cast<uint2*>(to) = {from[0], from[1]};
}
INLINE void write_quad(Word* to, const Word* from) {
  *reinterpret_cast<uint4*>(to) = {from[0], from[1], from[2], from[3]};
}
INLINE void local_quad(Word* to, const Word* from) {
  take_apart(to, *reinterpret_cast<const uint4*>(from));
}

#if __CUDA_ARCH__ >= 800
INLINE void copy_words(Word* to, const Word* from, bool wanted, int words) {
  words == 1 ? copy_async<4>(to, from, wanted) : copy_async<16>(to, from, wanted);
}
INLINE void commit_copies() { commit_group(); }
#define await_copies(pending) wait_group<(pending)>()
#else
INLINE void copy_words(Word* to, const Word* from, bool wanted, int words) {
  if (words == 1) {
    *to = wanted ? __ldg(from) : 0;
  } else {
    *reinterpret_cast<uint4*>(to) = wanted ? __ldg(reinterpret_cast<const uint4*>(from)) : uint4{};
  }
}
INLINE void commit_copies() {}
#define await_copies(pending)
#endif

INLINE float float_of(Word bits) { return __uint_as_float(bits); }
INLINE Word bits_of(float value) { return __float_as_uint(value); }
INLINE float quotient(float a, float b) { return a / b; }
#define rounded_product __fmul_rn
#define square_root sqrtf
#define count_bits __popc
#define MATHS(name) name##f

#endif

#if defined(__OPENCL_C_VERSION__) || __CUDA_ARCH__ < 800
INLINE Word to_bfloat(float value) {
  const Word bits = bits_of(value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
#endif

#define CEIL_DIV(value, step) (((value) + (step)-1) / (step))
INLINE Index least(Index a, Index b) { return a < b ? a : b; }
INLINE Index most(Index a, Index b) { return a > b ? a : b; }

// Takes the last digit off a number of mixed bases.
INLINE Index take(Index* number, Index base) {
  const Index digit = *number % base;
  *number /= base;
  return digit;
}

// A kernel that has a thread for each item is launched in blocks of ITEM_THREADS.
INLINE Index item_number() { return block_number() * ITEM_THREADS + thread_number(); }
