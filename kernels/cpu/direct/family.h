#pragma once

#include "kernels/family.h"

namespace hone::cpu {

// Direct f32 convolution of any geometry. The algorithm is in device.cc.
const Family& direct_family();

}  // namespace hone::cpu
