#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

// Depthwise convolution of floats with a small filter. The algorithm is in device.cc.
const Family& sliding_family();

}  // namespace hone::cpu
