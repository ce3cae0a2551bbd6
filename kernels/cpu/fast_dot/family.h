#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

// GEMM and convolution with Winograd's fast inner product. The algorithm is in device.cc.
const Family& fast_dot_family();

}  // namespace hone::cpu
