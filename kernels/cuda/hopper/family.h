#pragma once

#include "kernels/space/family.h"

namespace hone::cuda {

// GEMM and convolution of the narrow types, through Hopper's wgmma. The algorithm is in device.cc.
const Family& hopper_family();

}  // namespace hone::cuda
