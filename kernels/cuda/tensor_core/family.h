#pragma once

#include "kernels/space/product_family.h"

namespace hone::cuda {

// GEMM and convolution of the narrow types, through mma.sync. The algorithm is in device.cc.
const Family& tensor_core_family();

}  // namespace hone::cuda
