#pragma once

#include "kernels/space/family.h"

namespace hone::gpu {

// Chains of elementwise steps and reductions. The algorithm is in device.cc.
const Family& map_family();

}  // namespace hone::gpu
