#pragma once

#include "kernels/space/product_family.h"

namespace hone::cpu {

// Packed GEMM, which also serves pointwise convolutions. The algorithm is in device.cc.
const Family& gemm_family();

}  // namespace hone::cpu
