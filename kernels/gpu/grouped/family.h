#pragma once

#include "kernels/space/product_family.h"

namespace hone::gpu {

// Convolution with narrow groups. The algorithm is in device.cc.
const Family& grouped_family();

}  // namespace hone::gpu
