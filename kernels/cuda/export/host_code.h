// What fills in the templates of this folder for one kernel.
#pragma once

#include "kernels/export/exported_kernel.h"

namespace hone::cuda {

HostCode host_code(const ExportedKernel& kernel, const std::string& cubin);

}  // namespace hone::cuda
