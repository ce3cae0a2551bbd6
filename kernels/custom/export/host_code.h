// What fills in the templates of this folder for one custom kernel. Its function takes the kernel's
// arrays one by one, and there is nothing to pack.
#pragma once

#include "kernels/compile/compile_cache.h"
#include "kernels/export/exported_kernel.h"

namespace hone::custom {

HostCode host_code(const ExportedKernel& kernel, CompileCache& cache);

}  // namespace hone::custom
