// What spaces and defaults assume of a kind of GPU, which a target's `isa` names. The runtime holds
// a kernel to the device's own limits.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "schema/target.h"

namespace hone::gpu {

struct Traits {
  int64_t shared_bytes;   // The most for one block.
  int64_t group_threads;  // A block's size that even a kernel with many registers can have.
  // This is how many times slower staging in shared memory is than on an NVIDIA GPU.
  double shared_cost;
  // The multiply-adds for each unit that one launch may have, or 0 without a watchdog. A poor
  // config should get through them in a tenth of a second.
  int64_t launch_macs;
  double slowest_rate;  // A unit that does fewer in a second counts as hanging.

  // The rest concerns tiles of vectors.
  int64_t vector_width;
  int64_t usual_sums;    // A thread holds so many without crowding out others.
  int64_t most_sums;     // Beyond which it is sure to spill.
  int64_t busy_threads;  // A unit needs so many to hide its waits.
  double load_cost;      // A word from the caches costs so many multiply-adds.
};

Traits traits_of(const Target& target);

// The ascending `values` up to the first that reaches `enough`.
inline std::vector<int64_t> up_to(std::vector<int64_t> values, int64_t enough) {
  const auto last = std::lower_bound(values.begin(), values.end(), enough);
  if (last != values.end()) values.erase(last + 1, values.end());
  return values;
}

// This is for estimates of cycles.
inline double real(int64_t count) { return static_cast<double>(count); }

}  // namespace hone::gpu
