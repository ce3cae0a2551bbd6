#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

// GEMM and 1-D convolution whose sizes are chosen at each call. The algorithm is in device.cc.
const Family& ranged_family();

}  // namespace hone::cpu
