#pragma once

#include "kernels/space/family.h"

namespace hone::gpu {

// Products of a few rows, straight from memory. The algorithm is in device.cc.
const Family& gemv_family();

}  // namespace hone::gpu
