// Hone's PTX, one instruction to a function, but for that of hopper/instructions.h. NVRTC finds no
// cuda_fp16.h or mma.h, and these need neither. The tests' emulator replaces those two files alone.
#pragma once

#if SIGNED_INPUT
#define INPUT_SIGN "s"
#else
#define INPUT_SIGN "u"
#endif
#if SIGNED_WEIGHTS
#define WEIGHT_SIGN "s"
#else
#define WEIGHT_SIGN "u"
#endif
#define BYTE_TYPES ".s32." INPUT_SIGN "8." WEIGHT_SIGN "8.s32"

// It is dynamic, since a static array cannot pass 48 KB, and aligned for the widest swizzle.
INLINE Word* shared_memory() {
  extern __shared__ __align__(1024) Word words[];
  return words;
}

INLINE float from_half(Word bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<unsigned short>(bits)));
  return value;
}

INLINE Word to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#if __CUDA_ARCH__ >= 800
INLINE Word to_bfloat(float value) {
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

// Gives what the lane has whose number differs in these bits.
INLINE Word from_lane_across(Word own, int bits) { return __shfl_xor_sync(~0U, own, bits); }

INLINE Word dot_bytes(Word a, Word b, Word sum) {
#if __CUDA_ARCH__ >= 610
  asm("dp4a." INPUT_SIGN "32." WEIGHT_SIGN "32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
  for (int shift = 0; shift < 32; shift += 8) {
    sum += (SIGNED_INPUT ? static_cast<int>(a << shift) >> 24 : a << shift >> 24) *
           (SIGNED_WEIGHTS ? static_cast<int>(b << shift) >> 24 : b << shift >> 24);
  }
#endif
  return sum;
}

INLINE Word shared_address(const Word* pointer) {
  return static_cast<Word>(__cvta_generic_to_shared(pointer));
}

// Neighbouring taps read the same words, so a convolution's copies go through L1.
#if FILTER_D * FILTER_H * FILTER_W > 1
#define REREADS 1
#else
#define REREADS 0
#endif

// Writes zeros, and reads nothing, unless `wanted`.
template <int Bytes>
INLINE void copy_async(Word* to, const Word* from, bool wanted) {
  if (Bytes == 16 && !REREADS) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(__cvta_generic_to_global(from)), "r"(wanted ? 16 : 0)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)),
                 "l"(__cvta_generic_to_global(from)), "n"(Bytes), "r"(wanted ? Bytes : 0)
                 : "memory");
  }
}

INLINE void commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
INLINE void wait_group() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Four matrices of 8 rows by 4 words. Lane 8i + r gives the address of row r of matrix i, and lane
// 4r + w gets its word w in to[i].
INLINE void load_matrices(Word (&to)[4], const Word* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(row))
               : "memory");
}

// Each matrix is 8 by 8 halves here, and is transposed.
INLINE void load_transposed(Word (&to)[4], const Word* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(row))
               : "memory");
}

#define MMA_16X8(shape, types, kind)                                              \
  asm volatile("mma.sync.aligned." shape ".row.col" types                         \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#define MMA_8X8(shape, types)                                                                \
  asm volatile("mma.sync.aligned." shape ".row.col" types " {%0, %1}, {%2}, {%3}, {%0, %1};" \
               : "+r"(sums[0]), "+r"(sums[1])                                                \
               : "r"(a), "r"(b))

// From sm_80 on.
INLINE void mma_m16n8k16_f16(float* sums, const Word* a, Word b0, Word b1) {
  MMA_16X8("m16n8k16", ".f32.f16.f16.f32", "+f");
}
INLINE void mma_m16n8k16_bf16(float* sums, const Word* a, Word b0, Word b1) {
  MMA_16X8("m16n8k16", ".f32.bf16.bf16.f32", "+f");
}
INLINE void mma_m16n8k8_tf32(float* sums, const Word* a, Word b0, Word b1) {
  MMA_16X8("m16n8k8", ".f32.tf32.tf32.f32", "+f");
}
INLINE void mma_m16n8k32(Word* sums, const Word* a, Word b0, Word b1) {
  MMA_16X8("m16n8k32", BYTE_TYPES, "+r");
}
INLINE void mma_m16n8k256_and(Word* sums, const Word* a, Word b0, Word b1) {
  MMA_16X8("m16n8k256", ".s32.b1.b1.s32.and.popc", "+r");
}

// For sm_75.
INLINE void mma_m16n8k8_f16(float* sums, const Word* a, Word b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, "
      "%2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}
INLINE void mma_m8n8k16(Word* sums, Word a, Word b) { MMA_8X8("m8n8k16", BYTE_TYPES); }
INLINE void mma_m8n8k128_xor(Word* sums, Word a, Word b) {
  MMA_8X8("m8n8k128", ".s32.b1.b1.s32.xor.popc");
}
