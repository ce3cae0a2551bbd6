// Turns the samples of kernels that were interleaved into one comparable time for each.
//
// A shared host's speed drifts by tens of percent, and can flip between two levels within a second.
// Plain medians would then depend on which rounds each kernel happened to get. So each round's
// common level is divided out first, and the median level is multiplied back in at the end.
//
// A busy neighbour can also slow one kernel more than another in every round. Noise only adds time,
// so that shows as a median which lies further above the fastest samples than the other kernels'
// do, and it counts towards the uncertainty.
#pragma once

#include <vector>

namespace hone {

// One kernel's samples, in microseconds, for each round.
using RoundSamples = std::vector<std::vector<double>>;

struct Timing {
  double time_us = 0;
  double spread = 0;
  double uncertainty = 0;  // As an Outcome's.
};

// All the kernels have the same number of rounds, and each has a sample in every round.
std::vector<Timing> summarise(const std::vector<RoundSamples>& kernels);

}  // namespace hone
