// Weights are streamed, and with small pages much of that time goes to finding the pages. Huge ones
// also spread a buffer evenly over the caches' sets.
#pragma once

#include <cstdint>

namespace hone::cpu {

constexpr int64_t kHugePageBytes = 2 << 20;

constexpr bool is_worth_huge_pages(int64_t bytes) { return bytes >= kHugePageBytes / 2; }

}  // namespace hone::cpu
