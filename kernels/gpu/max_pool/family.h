#pragma once

#include "kernels/space/family.h"

namespace hone::gpu {

// Max pooling, with a vector of channels for each thread. The algorithm is in device.cc.
const Family& max_pool_family();

}  // namespace hone::gpu
