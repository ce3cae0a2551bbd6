// Lays out a plan's activations and its kernels' scratch in one block of memory. The largest go
// first, each into the smallest gap among those that are alive with it.
#pragma once

#include "graph/plan/plan.h"

namespace hone::graph {

constexpr int64_t kArenaAlignment = 64;

// Each buffer of a plan's arena or weights starts at a multiple of this.
int64_t block_alignment(const Plan& plan);

struct Arena {
  // `scratch_bytes` has an entry for each step.
  Arena(const Plan& plan, const std::vector<int64_t>& scratch_bytes);

  std::vector<int64_t> buffers;  // These are offsets, which only the arena's buffers have.
  std::vector<int64_t> scratch;
  int64_t bytes = kArenaAlignment;
  int64_t live_bytes = 0;  // This is the most that the tensors of any one step's time take.
};

}  // namespace hone::graph
