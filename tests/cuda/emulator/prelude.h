// CUDA's keywords and built-in functions, so that a kernel compiles for the host.
#pragma once

#include "machine.h"

extern "C" {
// Set by the stand-in driver.
__attribute__((visibility("default"))) hone::emulator::Machine* hone_machine;
}

#define __global__ __attribute__((visibility("default")))
#define __device__ static
#define __host__
#define __constant__ __attribute__((visibility("default")))
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cluster_dims__(...)

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
#define threadIdx (hone_machine->thread_positions[hone_machine->thread])
#define blockIdx (hone_machine->block_position)
#define blockDim (hone_machine->threads)
#define gridDim (hone_machine->blocks)

inline void __syncthreads() { hone_machine->barrier(false); }
template <class T>
T __ldg(const T* from) {
  return *from;
}
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline float __fmul_rn(float a, float b) {
  const volatile float product = a * b;
  return product;
}

// These come from the C library, whose header would take longer to compile than most kernels.
extern "C" {
float acosf(float), acoshf(float), asinf(float), asinhf(float), atanf(float), atanhf(float),
    ceilf(float), cosf(float), coshf(float), erff(float), expf(float), expm1f(float), fabsf(float),
    floorf(float), fmaxf(float, float), fminf(float, float), fmodf(float, float), log1pf(float),
    logf(float), powf(float, float), rintf(float), sinf(float), sinhf(float), sqrtf(float),
    tanf(float), tanhf(float);
}
