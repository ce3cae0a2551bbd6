// What fills in the templates of this folder for one kernel.
#pragma once

#include "kernels/export/exported_kernel.h"

namespace hone::cpu {

HostCode host_code(const ExportedKernel& kernel);

}  // namespace hone::cpu
