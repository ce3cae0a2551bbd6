#include "kernels/test_case.h"

#include <bit>
#include <cmath>
#include <limits>
#include <random>

namespace hone {
namespace {

// The weights are scaled so that sums have this standard deviation at any reduction length. That
// puts outputs on both sides of relu6's clamps, and keeps a missing bias from hiding in the error.
constexpr double kTypicalSum = 3;

// Rounding errors add up like a random walk, so the bound grows with the root of the length. The
// factor leaves room for Winograd's transforms, which magnify them.
constexpr double kRoundingsPerElement = 128;

TensorData random_inputs(const Workload& workload, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto length = static_cast<double>(workload.reduction_length());
  TensorData inputs;
  for (const Tensor& tensor : tensors_of(workload)) {
    if (tensor.role == Role::output) continue;
    const double reach = tensor.role == Role::weights ? 3 * kTypicalSum / std::sqrt(length) : 1;
    std::vector<float>& values = inputs[tensor.role];
    values.resize(tensor.elements());
    for (float& value : values) {
      value = static_cast<float>((static_cast<double>(random() >> 11) * 0x1p-52 - 1) * reach);
    }
  }
  return inputs;
}

}  // namespace

Outcome held_to_bound(const Outcome& outcome, double max_error) {
  if (!outcome.ok() || outcome.error <= max_error) return outcome;
  Outcome inexact =
      failure(Status::wrong_result,
              fmt::format("error {:.2g} is over the bound of {:g}", *outcome.error, max_error));
  inexact.error = outcome.error;
  return inexact;
}

TestCase::TestCase(const Workload& workload) {
  // A handful of outputs can all cancel or be clipped to zero, which would prove nothing and make
  // the relative error meaningless. Other inputs mend that.
  for (uint64_t seed = 1; seed <= 16 && largest_ < 0.5; ++seed) {
    inputs_ = random_inputs(workload, seed);
    expected_ = reference_output(workload, inputs_);
    largest_ = 0;
    for (const double value : expected_) largest_ = std::max(largest_, std::abs(value));
  }
  const double length = std::max(16.0, static_cast<double>(workload.reduction_length()));
  tolerance_ = kRoundingsPerElement * std::numeric_limits<float>::epsilon() / 2 * std::sqrt(length);
}

Outcome TestCase::judge(std::span<const float> output, double max_error) const {
  const auto wrong = [&](size_t index, const std::string& what) {
    return failure(Status::wrong_result,
                   fmt::format("output element {} of {} {}", index, output.size(), what));
  };
  // A user who accepts more error than usual widens the bound on each element with it.
  const double tolerance = tolerance_ * std::max(1.0, max_error / kDefaultMaxError);
  double worst = 0;
  for (size_t i = 0; i < output.size(); ++i) {
    if (std::bit_cast<uint32_t>(output[i]) == kPoison) {
      return wrong(i, "was left unwritten, or comes from memory that was");
    }
    if (std::isnan(output[i])) return wrong(i, "is NaN");
    const double gap = std::abs(output[i] - expected_[i]);
    if (gap > tolerance * (kTypicalSum + std::abs(expected_[i]))) {
      return wrong(i, fmt::format("is {:.7g}, but should be {:.7g}", output[i], expected_[i]));
    }
    worst = std::max(worst, gap);
  }
  return held_to_bound({.error = largest_ > 0 ? worst / largest_ : worst}, max_error);
}

}  // namespace hone
