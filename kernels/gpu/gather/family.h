#pragma once

#include "kernels/space/family.h"

namespace hone::gpu {

// Picks or sums slices, with a few bytes for each thread. The algorithm is in device.cc.
const Family& gather_family();

}  // namespace hone::gpu
