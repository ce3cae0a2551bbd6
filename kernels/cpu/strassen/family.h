#pragma once

#include "kernels/space/product_family.h"

namespace hone::cpu {

// GEMM with one level of Strassen's algorithm, for f32. The algorithm is in device.cc.
const Family& strassen_family();

}  // namespace hone::cpu
