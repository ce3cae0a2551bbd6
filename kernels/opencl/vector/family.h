// Every workload on an OpenCL device, in register tiles of vectors.
#pragma once

#include "kernels/space/product_family.h"

namespace hone::opencl {

const Family& vector_family();

}  // namespace hone::opencl
