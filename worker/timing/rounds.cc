#include "worker/timing/rounds.h"

#include <cmath>

#include "base/numbers.h"

namespace hone {
namespace {

constexpr double kUndisturbed = 0.05;  // The share of samples that are taken to be.

}  // namespace

std::vector<Timing> summarise(const std::vector<RoundSamples>& kernels) {
  std::vector<double> levels(kernels.at(0).size(), 1);
  for (const RoundSamples& sampled : kernels) {
    for (size_t round = 0; round < levels.size(); ++round) {
      levels[round] *= std::pow(median(sampled[round]), 1 / static_cast<double>(kernels.size()));
    }
  }
  std::vector<Timing> timings;
  std::vector<double> disturbances;
  for (const RoundSamples& sampled : kernels) {
    std::vector<double> relative;
    std::vector<double> samples;
    for (size_t round = 0; round < levels.size(); ++round) {
      relative.push_back(median(sampled[round]) / levels[round]);
      samples.insert(samples.end(), sampled[round].begin(), sampled[round].end());
    }
    // The standard error of a median is about this, if the values are normal.
    const double chance = spread(relative) / std::sqrt(static_cast<double>(levels.size()));
    timings.push_back({median(relative) * median(levels), spread(samples), chance});
    disturbances.push_back(std::log(timings.back().time_us / quantile(samples, kUndisturbed)));
  }
  const double usual = median(disturbances);
  for (size_t i = 0; i < timings.size(); ++i)
    timings[i].uncertainty = std::hypot(timings[i].uncertainty, (disturbances[i] - usual) / 2);
  return timings;
}

}  // namespace hone
