#pragma once

#include "kernels/space/product_family.h"

namespace hone::cpu {

// A GEMM whose vectors run along the rows of a transposed A. The algorithm is in device.cc.
const Family& swapped_family();

}  // namespace hone::cpu
