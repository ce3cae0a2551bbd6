#pragma once

#include "kernels/space/product_family.h"

namespace hone::gpu {

// Every GEMM and convolution, in tiles of shared memory. The algorithm is in device.cc.
const Family& tiled_family();

}  // namespace hone::gpu
