// Winograd convolution on OpenCL devices.
#pragma once

#include "kernels/space/product_family.h"

namespace hone::opencl {

const Family& winograd_family();

}  // namespace hone::opencl
