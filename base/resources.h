// The processors, the files and the memory that this process may use.
#pragma once

#include <cstdint>
#include <vector>

namespace hone {

// The numbers of the logical processors that this process may run on.
std::vector<int> usable_processors();
// Keeps this thread, and those that it starts, on these.
void pin_to(const std::vector<int>& processors);
// Does the same, but gives false in place of an error if some of them cannot be had.
bool try_to_pin_to(const std::vector<int>& processors);
// Says how many cores' worth of time its control group may use.
int64_t core_quota();

// Raises the limit on open files, which is often 1,024, as far as this process may.
void allow_more_open_files();

// Says how much memory this process's group could ever have, and how much it can still have without
// swapping.
int64_t total_memory();
int64_t available_memory();

// Throws, naming `what`, unless `bytes` more fit in this machine's memory.
void require_memory(int64_t bytes, const char* what);

}  // namespace hone
