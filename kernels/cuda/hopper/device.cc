// GEMM, and convolution as an implicit GEMM, on Hopper's tensor cores. These read both sides from
// shared memory in the background, so the kernel's work is to keep the stages coming.
#include "kernels/gpu/device/windows.h"

#if TMA
#include "kernels/cuda/hopper/tma.h"
#else
#include "kernels/cuda/hopper/ring.h"
#endif
