#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

// Fused attention. The algorithm is in device.cc.
const Family& attention_family();

}  // namespace hone::cpu
