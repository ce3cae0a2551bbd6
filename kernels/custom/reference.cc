#include "kernels/custom/reference.h"

#include <algorithm>
#include <cmath>

#include "kernels/custom/fills.h"
#include "kernels/verify/seeded_reference.h"

namespace hone::custom {
namespace {

// These say how far one argument's results lie from their reference.
struct Gaps {
  // This counts the finite references that the kernel should change. What it leaves may be a huge
  // filler.
  double largest = 0;
  double worst = 0;
  int64_t worst_at = 0;
  double measure = 0;  // The argument's own comparison gives this.
};

long double number_at(const Bytes& bytes, const Argument& argument, int64_t index) {
  return number_in(argument.type, bits_at(bytes, argument.type, index));
}

// A NaN or an infinity is no distance from its like, and infinitely far from all else.
Gaps gaps_of(const Argument& argument, const Bytes& before, const Bytes& result,
             const Bytes& expected) {
  const Comparison comparison =
      argument.expected ? argument.expected->comparison : Comparison::absolute;
  Gaps gaps;
  for (int64_t i = 0; i < argument.count; ++i) {
    const long double value = number_at(result, argument, i);
    const long double due = number_at(expected, argument, i);
    const auto size = static_cast<double>(std::abs(due));
    if (std::isfinite(size) && due != number_at(before, argument, i))
      gaps.largest = std::max(gaps.largest, size);
    if (value == due || (std::isnan(value) && std::isnan(due))) continue;
    const auto gap = static_cast<double>(std::abs(value - due));
    if (!std::isfinite(gap)) return {1, HUGE_VAL, i, HUGE_VAL};
    if (gap > gaps.worst) std::tie(gaps.worst, gaps.worst_at) = std::pair(gap, i);
    gaps.measure = comparison == Comparison::sum        ? gaps.measure + gap
                   : comparison == Comparison::absolute ? gaps.worst
                                                        : std::max(gaps.measure, gap / size);
  }
  return gaps;
}

Outcome judge_argument(const Argument& argument, const Bytes& before, const Bytes& result,
                       const Bytes& expected, double max_error) {
  if (result == expected) return {.error = 0};
  const Gaps gaps = gaps_of(argument, before, result, expected);
  const std::string worst = fmt::format("{}[{}] is {:.10g}, but should be {:.10g}", argument.name,
                                        gaps.worst_at, number_at(result, argument, gaps.worst_at),
                                        number_at(expected, argument, gaps.worst_at));
  const double threshold = argument.expected ? argument.expected->threshold.value_or(-1) : -1;
  if (std::isinf(gaps.worst) || (argument.type.kind != NumberType::Kind::real && threshold < 0))
    return failure(Status::wrong_result, worst);
  if (threshold >= 0 && gaps.measure > threshold) {
    return failure(
        Status::wrong_result,
        fmt::format("the {} of {:.3g} is over the ValidationThreshold of {:g}: {}",
                    name(argument.expected->comparison), gaps.measure, threshold, worst));
  }
  if (argument.type.kind != NumberType::Kind::real) return {.error = 0};
  const auto due = static_cast<double>(std::abs(number_at(expected, argument, gaps.worst_at)));
  const double scale = gaps.largest > 0 ? gaps.largest : due;
  const double error = scale > 0 ? gaps.worst / scale : gaps.worst;
  Outcome outcome = held_to_bound({.error = std::min(error, __DBL_MAX__)}, max_error);
  if (!outcome.ok()) outcome.reason += ": " + worst;
  return outcome;
}

bool is_write_only_output(const Definition& definition, const Argument& argument) {
  return argument.is_array() && argument.access == Access::write &&
         (argument.expected || (definition.trusted && argument.is_compared));
}

Outcome never_written(const Argument& argument, int64_t index, bool has_trusted) {
  const char* advice = has_trusted ? "the ReferenceConfig writes it"
                                   : "the array is WriteOnly; if it should keep its first value, "
                                     "make the array ReadWrite or add a ReferenceConfig";
  return failure(Status::wrong_result,
                 fmt::format("{}[{}] is never written, but {}", argument.name, index, advice));
}

}  // namespace

CustomReference::CustomReference(const Workload& workload)
    : workload_(workload),
      definition_(definition_of(workload_)),
      awaits_trusted_(definition_.trusted.has_value()) {
  for (const Argument& argument : definition_.arguments) {
    if (!argument.is_array()) continue;
    inputs_[argument.role] = filled(definition_, argument, argument.fill);
    if (argument.expected && argument.expected->fill)
      expected_[argument.role] = filled(definition_, argument, *argument.expected->fill);
  }
}

void CustomReference::trust(TensorBytes results, const TensorBytes& results_from_inverted) {
  bool wrote = false;
  for (const Argument& argument : definition_.arguments) {
    if (!argument.is_compared) continue;
    const Bytes& result = results.at(argument.role);
    wrote |= result != inputs_.at(argument.role);
    for (int64_t i = 0; i < argument.count && !expected_.contains(argument.role); ++i) {
      if (std::isnan(number_at(result, argument, i)))
        fail("it leaves NaN in {}[{}], as a read out of bounds would", argument.name, i);
    }
  }
  if (!wrote) fail("it leaves every output as it was");
  for (const Argument& argument : definition_.arguments) {
    if (const Role role = argument.role; is_write_only_output(definition_, argument)) {
      left_by_trusted_[role] =
          unwritten(argument, inputs_.at(role), results.at(role), results_from_inverted.at(role));
    }
    if (argument.is_compared) expected_.insert(results.extract(argument.role));
  }
  awaits_trusted_ = false;
}

bool CustomReference::checks_coverage() const {
  return std::ranges::any_of(definition_.arguments, [&](const Argument& argument) {
    return is_write_only_output(definition_, argument);
  });
}

TensorBytes CustomReference::inverted_inputs() const {
  TensorBytes inputs = inputs_;
  for (const Argument& argument : definition_.arguments) {
    if (is_write_only_output(definition_, argument))
      inputs.at(argument.role) = inverted(std::move(inputs.at(argument.role)));
  }
  return inputs;
}

Outcome CustomReference::judge_coverage(const TensorBytes& results,
                                        TensorBytes results_from_inverted, double max_error) const {
  const bool has_trusted = definition_.trusted.has_value();
  for (const Argument& argument : definition_.arguments) {
    if (!is_write_only_output(definition_, argument)) continue;
    const Bytes& start = inputs_.at(argument.role);
    Bytes& second = results_from_inverted.at(argument.role);
    const Mask left = unwritten(argument, start, results.at(argument.role), second);
    const Mask allowed = has_trusted ? left_by_trusted_.at(argument.role)
                                     : may_stay(argument, start, expected_.at(argument.role), left);
    for (int64_t i = 0; i < argument.count; ++i) {
      if (!left[i]) continue;
      if (!allowed[i]) return never_written(argument, i, has_trusted);
      // The reference has the first start here.
      const int64_t at = i * argument.type.bytes;
      std::copy_n(start.begin() + at, argument.type.bytes, second.begin() + at);
    }
  }
  Outcome outcome = judge(results_from_inverted, max_error);
  if (!outcome.ok()) {
    outcome.reason +=
        ", when the WriteOnly arrays start with other values; an argument that the kernel also "
        "reads must be ReadWrite";
  }
  return outcome;
}

std::optional<Role> CustomReference::changed_input(const Tensors& tensors) const {
  for (const auto& [role, bytes] : inputs_) {
    if (definition_.arguments[position_of(role)].access == Access::read &&
        tensors.read(role) != bytes)
      return role;
  }
  return std::nullopt;
}

Outcome CustomReference::judge(const TensorBytes& results, double max_error) const {
  if (awaits_trusted_) fail("the trusted config has not run");
  Outcome worst{.error = 0};
  for (const auto& [role, expected] : expected_) {
    Outcome outcome = judge_argument(definition_.arguments[position_of(role)], inputs_.at(role),
                                     results.at(role), expected, max_error);
    if (!outcome.error) return outcome;
    if (outcome.error > worst.error) worst = std::move(outcome);
  }
  return worst;
}

}  // namespace hone::custom
