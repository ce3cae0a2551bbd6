// What this machine's processor is and can do.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/cpu/chip.h"

namespace hone::cpu {

// The targets' threads are the physical cores that this process may use, within its control group's
// quota.
Chip host_chip();
// Does the same for a process whose OpenMP runtime may have bound this thread to one of its places.
Chip chip_of_process();
// Lists the targets of all its clusters.
std::vector<Target> host_targets();
std::vector<Target> targets_of(const Chip& chip);

// On every processor that this process may run on.
bool host_has(const std::string& feature);

}  // namespace hone::cpu
