// Seeded inputs for a workload, and the judgement of a kernel's output for them. It knows nothing
// of devices, so every back end is held to the same bounds. See docs/measurement.md.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/reference.h"
#include "schema/trial.h"

namespace hone {

// Fills outputs, scratch and guard zones. It is a NaN, so it also spoils any sum that reads it.
constexpr uint32_t kPoison = 0x7fd5a5a5;

// `outcome`, unless it is ok with an error over `max_error`: then `wrong_result`, with the error
// kept.
Outcome held_to_bound(const Outcome& outcome, double max_error);

class TestCase {
 public:
  explicit TestCase(const Workload& workload);

  const TensorData& inputs() const { return inputs_; }

  // `ok` with the error, or `wrong_result` with the first fault. An output that is only less exact
  // than `max_error` allows fails with its error set.
  Outcome judge(std::span<const float> output, double max_error) const;

 private:
  TensorData inputs_;
  std::vector<double> expected_;
  double largest_ = 0;    // Of the expected magnitudes.
  double tolerance_ = 0;  // For one element, relative to its size plus a typical sum's.
};

}  // namespace hone
