#include "kernels/test_case.h"

#include <cmath>
#include <cstring>

#include "kernels/reference.h"

namespace hone {
namespace {

// Rounding errors add up like a random walk, so the bound grows with the root of the length. The
// factor leaves room for Winograd's transforms, which magnify them.
constexpr double kRoundingsPerElement = 128;
// A sum of integers is exact, which leaves only the epilogue.
constexpr double kRoundingsInEpilogue = 16;

// How far an integer may lie from the reference. That is mostly whole too, and then only an equal
// passes. Where it is not, a float32 epilogue may tip a tie either way.
constexpr double kHalfAStep = 0.5 + 0x1p-10;

// The spare bits of b1 tensors hold this, so that a kernel which counts them is caught.
constexpr std::byte kSpareBits{0xff};

std::string element_text(const Tensor& tensor, size_t index) {
  return fmt::format("{} element {} of {}", name(tensor.role), index, tensor.elements());
}

Outcome mismatch(const Tensor& tensor, size_t index, double value, double expected) {
  return failure(Status::wrong_result, fmt::format("{} is {:.10g}, but should be {:.10g}",
                                                   element_text(tensor, index), value, expected));
}

// Narrower elements cannot tell poison from a value. The verifier catches those by poisoning them
// in two ways.
bool is_poison(const Tensor& tensor, const Bytes& bytes, size_t index) {
  return element_bytes(tensor.element) == 4 && std::memcmp(&bytes[index * 4], &kPoison, 4) == 0;
}

Outcome unwritten(const Tensor& tensor, size_t index) {
  return failure(Status::wrong_result, element_text(tensor, index) +
                                           " was left unwritten, or comes from memory that was");
}

// Of each float output under the default bound, relative to the typical sum plus its own size.
double element_tolerance(const Workload& workload) {
  const double length = std::max(16.0, static_cast<double>(workload.reduction_length()));
  const double roundings = is_float(input_element(workload.dtype))
                               ? kRoundingsPerElement * std::sqrt(length)
                               : kRoundingsInEpilogue;
  return roundings * rounding_of(Element::f32);
}

double last_rounding_of(Element output) { return output == Element::f32 ? 0 : rounding_of(output); }

}  // namespace

double bound_needed(const Workload& workload, double error) {
  constexpr double kLargestOverTypical = 4;
  // These cut the largest output down by more than they do the errors.
  const Activation activation = workload.epilogue.activation;
  const double stored =
      activation == Activation::relu6 || activation == Activation::sigmoid ? 3 * error : error;
  const double widening = error * kLargestOverTypical / element_tolerance(workload);
  return std::max(stored + last_rounding_of(workload.out),
                  widening > 1 ? widening * default_max_error(workload.out) : 0);
}

bool is_poison(std::span<const std::byte> bytes, int64_t offset) {
  return std::all_of(bytes.begin(), bytes.end(), [&](const std::byte& byte) {
    return byte == static_cast<std::byte>(kPoison >> (offset + (&byte - bytes.data())) % 4 * 8);
  });
}

Outcome held_to_bound(const Outcome& outcome, double max_error) {
  if (!outcome.ok() || outcome.error <= max_error) return outcome;
  Outcome inexact =
      failure(Status::wrong_result,
              fmt::format("error {:.2g} is over the bound of {:g}", *outcome.error, max_error));
  inexact.error = outcome.error;
  return inexact;
}

TestCase::TestCase(const Workload& workload, WeightZeros zeros) : workload_(workload) {
  // A handful of outputs can all cancel or be clipped to zero, which would prove nothing and make
  // the relative error meaningless. Other inputs mend that.
  for (uint64_t seed = 1; seed <= 16 && largest_ < 0.5; ++seed) {
    const TensorValues inputs = random_inputs(workload, seed, zeros);
    inputs_ = encode(workload, inputs, kSpareBits);
    expected_ = reference_results(workload, inputs);
    largest_ = 0;
    for (const double value : expected_.at(Role::output))
      largest_ = std::max(largest_, std::abs(value));
  }
}

Outcome TestCase::judge(const TensorBytes& results, double max_error) const {
  Outcome outcome{.error = 0};
  for (const auto& [role, expected] : expected_) {
    const Tensor tensor = tensor_of(workload_, role);
    const bool rounded = role == Role::output && is_float(tensor.element);
    Outcome verdict = rounded ? judge_floats(tensor, results.at(role), max_error)
                              : judge_exactly(tensor, results.at(role));
    if (!verdict.ok()) return verdict;
    if (rounded) outcome = verdict;
  }
  return outcome;
}

Outcome TestCase::judge_exactly(const Tensor& tensor, const Bytes& result) const {
  const Values values = decode(tensor, result);
  const Values& expected = expected_.at(tensor.role);
  const double slack = is_float(tensor.element) ? 0 : kHalfAStep;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i] - expected[i]) <= slack) continue;
    return is_poison(tensor, result, i) ? unwritten(tensor, i)
                                        : mismatch(tensor, i, values[i], expected[i]);
  }
  return {};
}

Outcome TestCase::judge_floats(const Tensor& tensor, const Bytes& output, double max_error) const {
  const double tolerance = element_tolerance(workload_);
  const double last_rounding = last_rounding_of(tensor.element);

  const Values values = decode(tensor, output);
  const Values& expected = expected_.at(Role::output);
  double worst = 0;
  double widening = 1;  // Of the elements' own bounds, that would pass them all.
  size_t stray = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) {
      if (is_poison(tensor, output, i)) return unwritten(tensor, i);
      if (std::isnan(values[i]))
        return failure(Status::wrong_result, element_text(tensor, i) + " is NaN");
      return mismatch(tensor, i, values[i], expected[i]);
    }
    const double gap = std::abs(values[i] - expected[i]);
    const double size = std::abs(expected[i]);
    const double over = (gap - last_rounding * size) / (tolerance * (kTypicalSum + size));
    if (over > widening) {
      widening = over;
      stray = i;
    }
    worst = std::max(worst, gap);
  }
  // A user who accepts more error than usual widens the bound on each element with it.
  const double error = largest_ > 0 ? worst / largest_ : worst;
  const double needed = widening > 1 ? widening * default_max_error(tensor.element) : 0;
  Outcome outcome = held_to_bound({.error = error}, max_error);
  if (needed <= max_error) return outcome;
  if (outcome.ok())
    outcome.reason = fmt::format("too inexact for the bound of {:g} on single elements", max_error);
  outcome.reason += ": " + mismatch(tensor, stray, values[stray], expected[stray]).reason;
  // Rounded up. A kernel that is further off is not inexact, but wrong.
  if (const double passing = 1.06 * std::max(error, needed); passing < 0.1) {
    outcome.reason += fmt::format("; it would pass --max-error {:.2g}", passing);
  }
  outcome.status = Status::wrong_result;
  return outcome;
}

}  // namespace hone
