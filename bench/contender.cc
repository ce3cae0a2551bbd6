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

}  // namespace

// As take_turn in contest/serve.py.
double take_turn(const Contender& contender) {
  const double start = steady_seconds();
  double once = microseconds_per_run(contender, 1);
  for (int runs = 1; steady_seconds() < start + (runs < 3 ? 0.008 : 0.002); ++runs)
    once = microseconds_per_run(contender, 1);
  // Very short kernels are timed in batches, beside which reading the clock costs nothing.
  const int batch = 1 + static_cast<int>(100 / once);
  const double warm = steady_seconds();
  std::vector<double> samples = {microseconds_per_run(contender, batch)};
  while (steady_seconds() < warm + (samples.size() < 3 ? 0.012 : 0.004))
    samples.push_back(microseconds_per_run(contender, batch));
  return median(samples);
}

std::vector<std::vector<double>> interleave(const std::vector<Contender>& contenders, int rounds) {
  std::vector<std::vector<double>> times(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < contenders.size(); ++i) times[i].push_back(take_turn(contenders[i]));
  }
  return times;
}

}  // namespace hone::bench
