#pragma once

#include "kernels/space/family.h"

namespace hone::gpu {

// Attention in one pass over the keys, on the ordinary cores. The algorithm is in device.cc.
const Family& attention_family();

}  // namespace hone::gpu
