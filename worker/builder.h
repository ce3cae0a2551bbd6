// Builds a lease's Programs, side by side. Building is a step apart from measuring, and never
// overlaps with it on the same cores.
#pragma once

#include <optional>
#include <vector>

#include "kernels/cpu/compile_cache.h"
#include "schema/trial.h"

namespace hone {

struct Build {
  std::optional<cpu::Library> library;
  Outcome failure;  // Why there is none.
};

// One for each Program. `keep_waiting` is called on this thread only; if it gives up, the compilers
// are killed and Recalled is thrown.
std::vector<Build> build_all(const std::vector<const Program*>& programs, cpu::CompileCache& cache,
                             int parallel, const KeepWaiting& keep_waiting);

}  // namespace hone
