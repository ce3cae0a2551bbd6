#pragma once

#include "kernels/space/product_family.h"

namespace hone::cpu {

// Winograd convolution, for the float types. The algorithm is in device.cc.
const Family& winograd_family();

}  // namespace hone::cpu
