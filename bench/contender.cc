#include "bench/contender.h"

#include "base/clock.h"
#include "base/numbers.h"

namespace hone::bench {
namespace {

double microseconds_per_run(const Contender& contender, int runs) {
  const double start = steady_seconds();
  for (int i = 0; i < runs; ++i) contender.run();
  return (steady_seconds() - start) * 1e6 / runs;
}

double take_turn(const Contender& contender) {
  microseconds_per_run(contender, 3);
  // Very short kernels are timed in batches, beside which reading the clock costs nothing.
  const int batch = 1 + static_cast<int>(100 / microseconds_per_run(contender, 1));
  std::vector<double> samples;
  const double end = steady_seconds() + 0.005;
  while (samples.size() < 3 || steady_seconds() < end) {
    samples.push_back(microseconds_per_run(contender, batch));
  }
  return median(samples);
}

}  // namespace

std::vector<std::vector<double>> interleave(const std::vector<Contender>& contenders, int rounds) {
  std::vector<std::vector<double>> times(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < contenders.size(); ++i) times[i].push_back(take_turn(contenders[i]));
  }
  return times;
}

}  // namespace hone::bench
