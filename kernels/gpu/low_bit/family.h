#pragma once

#include "kernels/space/family.h"

namespace hone::gpu {

// GEMM with weights in blocks of 4 or 8 bits. The algorithm is in device.cc.
const Family& low_bit_family();

}  // namespace hone::gpu
