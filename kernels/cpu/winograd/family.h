#pragma once

#include "kernels/family.h"

namespace hone::cpu {

// Winograd f32 convolution for 3x3 filters. The algorithm is in device.cc.
const Family& winograd_family();

}  // namespace hone::cpu
