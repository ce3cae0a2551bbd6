// Tensors in this process's memory, and compiled Programs that are verified and timed on them.
#pragma once

#include "kernels/runtime/tensors.h"

namespace hone::cpu {

std::unique_ptr<Tensors> make_tensors(const Workload& workload);

// From now on, each thread of a timed kernel has one of these processors to itself.
void pin_timed_threads(std::vector<int> processors);
// Gives those threads as a hone_threads. The caller is the first of them while the result lives.
std::shared_ptr<void> open_timed_threads();

}  // namespace hone::cpu
