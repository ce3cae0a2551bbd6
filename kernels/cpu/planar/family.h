#pragma once

#include "kernels/space/product_family.h"

namespace hone::cpu {

// Channels-first convolution, whose vectors run along the pixels. The algorithm is in device.cc.
const Family& planar_family();

}  // namespace hone::cpu
