// What the parts of a coordinator are given, and what they count.
#pragma once

#include <functional>
#include <map>

#include "kernels/space/family.h"

namespace hone {

struct CoordinatorOptions {
  const Families* families = &all_families();
  std::function<double()> clock;  // It counts seconds.
  double silence_seconds = 15;    // A worker is then taken for lost.
  double timeout_seconds = 10;    // A step of a small workload gets this, and larger ones more.
  // It has this machine's worker and will have no other, so a job cannot wait for one.
  bool is_private = false;
  size_t most_workers = 2000;
  size_t most_jobs = 1000;                             // This counts the running ones.
  std::function<void(const Workload&)> bests_changed;  // It is called after the store has them.
};

// These count from the start.
struct CoordinatorCounts {
  std::map<Status, int64_t> trials;
  int64_t leases = 0;
  int64_t lost_leases = 0;
  int64_t ended_jobs = 0;
  int64_t roster_changes = 0;
};

}  // namespace hone
