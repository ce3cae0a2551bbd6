// A compiled Program's shared library, loaded into this process.
#pragma once

#include "base/files.h"
#include "kernels/runtime/executable.h"

namespace hone::cpu {

// Throws if this processor cannot run the Program.
std::unique_ptr<Executable> load_executable(const Program& program, const Path& library);

}  // namespace hone::cpu
