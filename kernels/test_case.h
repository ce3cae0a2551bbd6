// Seeded inputs for a workload, and the judgement of a kernel's results for them. It knows nothing
// of devices, so every back end is held to the same bounds. See docs/measurement.md.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/test_inputs.h"
#include "schema/trial.h"

namespace hone {

// Fills outputs, scratch and guard zones. It is a NaN, so it also spoils any sum that reads it.
constexpr uint32_t kPoison = 0x7fd5a5a5;
// Whether these bytes, which lay at `offset` of a poisoned buffer, are as they were.
bool is_poison(std::span<const std::byte> bytes, int64_t offset);

// `outcome`, unless it is ok with an error over `max_error`: then `wrong_result`, with the error
// kept.
Outcome held_to_bound(const Outcome& outcome, double max_error);

// The least `max_error` that passes a kernel whose float32 sums have this error. It can be more,
// since the output is rounded and each element has a bound too.
double bound_needed(const Workload& workload, double error);

class TestCase {
 public:
  explicit TestCase(const Workload& workload, WeightZeros zeros = WeightZeros::usual);

  const TensorBytes& inputs() const { return inputs_; }

  // `ok` with the error, or `wrong_result` with the fault. A float output that is all numbers fails
  // with its error set.
  Outcome judge(const TensorBytes& results, double max_error) const;

 private:
  Outcome judge_floats(const Tensor& tensor, const Bytes& output, double max_error) const;
  Outcome judge_exactly(const Tensor& tensor, const Bytes& result) const;

  Workload workload_;
  TensorBytes inputs_;
  TensorValues expected_;
  double largest_ = 0;  // Of the expected outputs' magnitudes.
};

}  // namespace hone
