#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

// GEMM with weights of 4 or 8 bits in blocks. The algorithm is in device.cc.
const Family& low_bit_family();

}  // namespace hone::cpu
