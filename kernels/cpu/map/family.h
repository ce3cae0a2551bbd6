// The kernel for `map`; device.cc describes it.
#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

const Family& map_family();

}  // namespace hone::cpu
