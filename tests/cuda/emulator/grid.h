// Runs a kernel's clusters one by one, with a fiber for each thread. Most have just one block.
//
// A warp runs alone until it has to wait, and the warps' order changes from cluster to cluster. So
// a missing barrier shows as a wrong result.
#pragma once

#include <array>

#include "tests/cuda/emulator/machine.h"

namespace hone::emulator {

// More than any kernel takes; it ignores the rest.
using Arguments = std::array<void*, 16>;

struct Geometry {
  Position blocks;
  Position threads;
  unsigned shared_bytes;
  unsigned cluster;
};

Machine& machine();

// False if threads waited for others that had ended, or wrote beside their shared memory.
bool run_grid(void* entry, const Geometry& geometry, const Arguments& arguments);

// The rest is for code that a running thread has called. This lets all other warps have a turn.
void give_way();
[[noreturn]] void trap(const char* reason);
// Gives these bytes of the shared memory of the cluster's block with this rank. It traps if they
// are not there, or the block has ended.
char* shared_bytes(unsigned rank, unsigned address, unsigned bytes);

}  // namespace hone::emulator
