// What fills in the templates of this folder for one kernel.
#pragma once

#include "kernels/export/exported_kernel.h"

namespace hone::opencl {

HostCode host_code(const ExportedKernel& kernel);

}  // namespace hone::opencl
