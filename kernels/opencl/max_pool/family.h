// Max pooling; device.cc describes the kernel.
#pragma once

#include "kernels/space/family.h"

namespace hone::opencl {

const Family& max_pool_family();

}  // namespace hone::opencl
