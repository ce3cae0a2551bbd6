// OpenCL's devices as a back end.
#pragma once

#include "kernels/runtime/backend.h"

namespace hone::opencl {

const Backend& backend();

}  // namespace hone::opencl
