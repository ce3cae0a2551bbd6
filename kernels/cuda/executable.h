// A CUBIN that is loaded into a GPU's primary context.
#pragma once

#include "base/files.h"
#include "kernels/runtime/executable.h"

namespace hone::cuda {

std::unique_ptr<Executable> load_executable(const Program& program, const Path& binary,
                                            int gpu_number);

}  // namespace hone::cuda
