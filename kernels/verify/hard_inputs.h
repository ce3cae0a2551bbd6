// Seeded inputs and weights of floats that can break the rules of docs/numbers.md, which uniform
// values cannot.
#pragma once

#include <random>

#include "schema/elements.h"
#include "schema/ops/product/windows.h"

namespace hone {

enum class InputKind {
  not_finite,  // A few are NaN or infinite.
  outliers,    // A few are far larger than the rest, some nearly large enough to overflow.
  steps,       // Small regions differ in scale by up to 64 times.
  // This is like `steps`, but every channel of a pixel has the region's full size and one sign.
  grey,
  sparse,  // Most are zero, and none is negative.
  large_mean
};

enum class WeightKind {
  usual,
  uneven,  // None is negative. Some filters are tiny, some large, some zero, and one is infinite.
  peaked   // Some filters have only one weight that matters.
};

class HardInputs {
 public:
  HardInputs(const Workload& workload, uint64_t seed);

  // Says how many kinds one input has room for, side by side.
  int64_t bands() const;
  // Gives an input a band of each of `kinds`, and samples that differ greatly in scale. It gets no
  // negative value unless it `is_signed`.
  void fill(std::span<const InputKind> kinds, bool is_signed, std::span<std::byte> input);
  // Overwrites one sample of an input with values that would spoil any other that they reached.
  void spoil(int64_t sample, std::span<std::byte> input);

 private:
  double between(double least, double most);
  void fill_pixel(InputKind kind, int64_t sample, int64_t pixel, Values& channels);
  double step_of(int64_t sample, int64_t pixel) const;

  Windows windows_;
  Element element_;
  int range_;  // The scales go up to 2 to this power, and down as far.
  uint64_t seed_;
  std::mt19937_64 random_;
};

// Turns the usual weights into those of `kind`. The filters that it alters are among
// `channels`.
void harden_weights(const Workload& workload, WeightKind kind, std::span<const int64_t> channels,
                    std::span<std::byte> weights);

}  // namespace hone
