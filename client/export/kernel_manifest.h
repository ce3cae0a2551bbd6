// One kernel's entry in the manifest of an export. See docs/export.md.
#pragma once

#include "client/output/output.h"
#include "kernels/export/exported_kernel.h"

namespace hone {

Json manifest_of(const Answer& answer, const ExportedKernel& kernel, const HostCode& code);

}  // namespace hone
