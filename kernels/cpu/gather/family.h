// The kernel for `gather`; device.cc describes it.
#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

const Family& gather_family();

}  // namespace hone::cpu
