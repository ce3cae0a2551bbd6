#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

// Depthwise 1-D convolution whose length is chosen at each call. The algorithm is in device.cc.
const Family& ranged_depthwise_family();

}  // namespace hone::cpu
