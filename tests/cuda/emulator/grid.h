// Runs a kernel's blocks one by one, with a fiber for each thread.
//
// A warp runs alone until it meets a barrier, and the warps' order changes from block to block. So
// a missing barrier shows as a wrong result.
#pragma once

#include <array>

#include "tests/cuda/emulator/machine.h"

namespace hone::emulator {

// More than any kernel takes; it ignores the rest.
using Arguments = std::array<void*, 16>;

Machine& machine();

// False if threads waited for others that had ended, or wrote beside their shared memory.
bool run_grid(void* entry, Position blocks, Position threads, unsigned shared_bytes,
              const Arguments& arguments);

}  // namespace hone::emulator
