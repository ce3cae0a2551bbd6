// The limits that Linux's control groups set on this process, under cgroup v1 or v2.
#pragma once

#include <climits>
#include <cstdint>

#include "base/files.h"

namespace hone {

// Each is the tightest of the process's own group and of those above it.
struct MemoryLimits {
  int64_t total = INT64_MAX;
  // The page cache counts as available, since Linux gives it up when a group reaches its limit.
  int64_t available = INT64_MAX;
};

// Both read /proc and /sys under `root`. The first says how many cores' worth of time the process
// may use, rounded up, and gives INT_MAX if there is no limit.
int64_t group_core_quota(const Path& root);
MemoryLimits group_memory_limits(const Path& root);

}  // namespace hone
