#include "worker/rounds.h"

#include <cmath>

#include "base/numbers.h"

namespace hone {

std::vector<Timing> summarise(const std::vector<Turns>& kernels) {
  std::vector<double> levels(kernels.at(0).size(), 1);
  for (const Turns& turns : kernels) {
    for (size_t round = 0; round < levels.size(); ++round) {
      levels[round] *= std::pow(median(turns[round]), 1 / static_cast<double>(kernels.size()));
    }
  }
  std::vector<Timing> timings;
  for (const Turns& turns : kernels) {
    std::vector<double> relative;
    std::vector<double> samples;
    for (size_t round = 0; round < levels.size(); ++round) {
      relative.push_back(median(turns[round]) / levels[round]);
      samples.insert(samples.end(), turns[round].begin(), turns[round].end());
    }
    timings.push_back({median(relative) * median(levels), spread(samples)});
  }
  return timings;
}

}  // namespace hone
