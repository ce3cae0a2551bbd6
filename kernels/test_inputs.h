// The seeded data that kernels are verified and timed on.
#pragma once

#include <cstdint>

#include "kernels/pattern.h"

namespace hone {

// Sums that stand for real numbers have about this standard deviation at any reduction length. That
// puts outputs on both sides of relu6's clamps, and keeps a missing bias from hiding in the error.
constexpr double kTypicalSum = 3;

// Signed weights mostly have zero points of 0, and kernels take a shorter way for those. So that is
// what is timed, and other zero points are verified besides.
enum class WeightZeros { usual, shifted };

// Every tensor that the workload reads.
std::map<Role, Pattern> random_inputs(const Workload& workload, uint64_t seed, WeightZeros zeros);

}  // namespace hone
