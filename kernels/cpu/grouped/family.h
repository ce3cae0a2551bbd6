#pragma once

#include "kernels/space/product_family.h"

namespace hone::cpu {

// Convolution with narrow groups, whose vectors span several. The algorithm is in device.cc.
const Family& grouped_family();

}  // namespace hone::cpu
