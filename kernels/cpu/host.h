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
// The same for a process whose OpenMP runtime may have bound this thread to one of its places.
Chip chip_of_process();
// Those of all its clusters.
std::vector<Target> host_targets();
std::vector<Target> targets_of(const Chip& chip);

// On every processor that this process may run on.
bool host_has(const std::string& feature);

// The numbers of the logical processors that this process may run on.
std::vector<int> usable_processors();
// Keeps this thread, and those that it starts, on these.
void pin_to(const std::vector<int>& processors);
// The same, but false in place of an error if some of them cannot be had.
bool try_to_pin_to(const std::vector<int>& processors);
// How many cores' worth of time its control group may use.
int64_t core_quota();

// How much memory this process's group could ever have, and how much it can still have without
// swapping.
int64_t total_memory();
int64_t available_memory();

// Throws, naming `what`, unless `bytes` more fit in this machine's memory.
void require_memory(int64_t bytes, const char* what);

}  // namespace hone::cpu
