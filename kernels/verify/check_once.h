// The check that a kernel passes on each machine before a deployment uses it.
#pragma once

#include "kernels/compile/compile_cache.h"
#include "kernels/runtime/tensors.h"

namespace hone {

// Throws, with the reason, unless it passes. A pass is remembered in the cache for this binary,
// device and driver. The check runs in hone-check, so that a crash costs only the kernel, or in
// this process if that is not installed. `trusted` is as for require_right().
void check_once(const Program& program, const Path& binary, const Path& trusted,
                const Device& device, double max_error, CompileCache& cache);

}  // namespace hone
