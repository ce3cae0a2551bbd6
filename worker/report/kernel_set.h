// The fixed set of kernels that a board's report verifies and times.
#pragma once

#include "kernels/compile/compile_cache.h"
#include "schema/lease.h"

namespace hone {

// The kernels of one workload, which are timed in turns. The first is the default.
struct Heat {
  Workload workload;
  Target target;
  std::vector<Candidate> candidates;
  std::vector<Path> binaries;  // Without them, the device's driver compiles.
};

// Compiles the set for each of Arm's instruction sets into a folder, for the board's archive.
void write_kernel_set(const Path& folder, CompileCache& cache);

// Gives the set for a device. A CPU's is from that folder, for one thread and for as many as fit.
std::vector<Heat> heats_for(const Target& target, const Path& folder);

}  // namespace hone
