// Finds the OpenMP runtime that this process has loaded, without loading one.
#pragma once

#include <vector>

#include "kernels/cpu/openmp.h"

namespace hone::cpu {

// Gives null until the process has one. From then on that runtime stays loaded, since its threads
// outlive any one kernel.
const hone_cpu::OpenMp* loaded_openmp();

// The list is empty unless a runtime is loaded and binds its threads.
std::vector<int> processors_of_openmp();

}  // namespace hone::cpu
