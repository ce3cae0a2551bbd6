#include "kernels/verify/seeded_reference.h"

#include <cmath>
#include <cstring>

#include "base/numbers.h"
#include "base/parallel.h"
#include "schema/ops/product/operator.h"

namespace hone {
namespace {

// This is how far an integer may lie from the reference. That is mostly whole too, and then only an
// equal passes. Where it is not, a float32 epilogue may tip a tie either way.
constexpr double kHalfAStep = 0.5 + 0x1p-10;

constexpr int64_t kElementsInATask = 1 << 18;

// `measure` gives the Gaps from one index up to another.
template <class Measure>
Gaps gaps_of(int64_t elements, Measure measure) {
  std::vector<Gaps> parts(ceil_div(elements, kElementsInATask));
  parallel_for(std::ssize(parts), elements, [&](int64_t task) {
    parts[task] =
        measure(task * kElementsInATask, std::min(elements, (task + 1) * kElementsInATask));
  });
  Gaps all;
  for (const Gaps& part : parts) join_gaps(all, part);
  return all;
}

std::string element_text(const Tensor& tensor, size_t index) {
  return fmt::format("{} element {} of {}", name(tensor.role), index, tensor.elements());
}

Outcome mismatch(const Tensor& tensor, size_t index, double value, double expected) {
  return failure(Status::wrong_result, fmt::format("{} is {:.10g}, but should be {:.10g}",
                                                   element_text(tensor, index), value, expected));
}

// Narrower elements cannot tell poison from a value. The verifier catches those by poisoning them
// in two ways.
bool is_poison(const Tensor& tensor, const View& bytes, size_t index) {
  return element_bytes(tensor.element) == 4 && std::memcmp(&bytes[index * 4], &kPoison, 4) == 0;
}

Outcome unwritten(const Tensor& tensor, size_t index) {
  return failure(Status::wrong_result, element_text(tensor, index) +
                                           " was left unwritten, or comes from memory that was");
}

Outcome wrong_element(const Tensor& tensor, const View& bytes, int64_t index, double expected) {
  if (is_poison(tensor, bytes, index)) return unwritten(tensor, index);
  const double value = load_element(tensor.element, bytes, index);
  return std::isnan(value) ? failure(Status::wrong_result, element_text(tensor, index) + " is NaN")
                           : mismatch(tensor, index, value, expected);
}

// This bounds each float output by default, relative to the typical sum plus its own size.
double element_tolerance(const Workload& workload) {
  return workload.op().allowed_roundings(workload) * rounding_of(Element::f32);
}

bool is_same(double value, double expected) {
  return value == expected || (std::isnan(value) && std::isnan(expected));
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

SeededReference::SeededReference(const Workload& workload, int set, int file,
                                 const Referee* referee)
    : workload_(workload),
      referee_(referee),
      expected_(workload, workload.op().bounds_each_output() ? -1 : file),
      slack_(workload.op().bounds_each_output() ? tensor_of(workload, Role::output).elements()
                                                : 0) {
  // A handful of outputs can all cancel or be clipped to zero, which would prove nothing and make
  // the relative error meaningless. Other inputs mend that.
  constexpr uint64_t kLastSeed = 16;
  const bool is_known = expected_.seed() != 0;
  for (uint64_t seed = is_known ? expected_.seed() : 1;; ++seed) {
    inputs_.clear();
    for (const auto& [role, pool] : workload.op().test_values(workload, set, seed))
      inputs_.try_emplace(role, tensor_of(workload, role), pool);
    TensorViews views;
    for (const auto& [role, input] : inputs_) {
      if (!is_known || is_quantisation(role)) views[role] = input.whole();
    }
    range_ = workload.op().scalar_results(workload, views);
    if (!is_known) expected_.compute(views, slack_, referee);
    if (is_known || !slack_.empty() || expected_.largest() >= 0.5 || seed == kLastSeed) {
      expected_.seal(seed);
      break;
    }
  }
  if (referee == nullptr) return;
  for (const auto& [role, input] : inputs_) kept_[role] = referee->keep(input.whole());
  expected_.with_outputs([&]<class Stored>(const Stored* outputs) {
    kept_[Role::output] = referee->keep(
        std::as_bytes(std::span(outputs, tensor_of(workload, Role::output).elements())));
    kept_type_ =
        std::is_same_v<Stored, double>
            ? kFloat64
            : static_cast<int>(std::is_same_v<Stored, float> ? Element::f32 : Element::s32);
  });
}

TensorBytes SeededReference::inputs() const {
  TensorBytes inputs;
  for (const auto& [role, input] : inputs_)
    input.copy_to(inputs[role] = Bytes(tensor_of(workload_, role).bytes()));
  return inputs;
}

void SeededReference::fill(Tensors& tensors, Placement placement) const {
  tensors.fill_each(
      [&](Role role) {
        if (referee_ != nullptr)
          return referee_->restore(tensors.device_memory(role), kept_.at(role),
                                   tensor_of(workload_, role).bytes());
        tensors.edit(role, false, [&](std::span<std::byte> bytes) { input(role).copy_to(bytes); });
      },
      placement);
}

std::optional<Role> SeededReference::changed_input(const Tensors& tensors) const {
  for (const auto& [role, input] : inputs_) {
    const bool is_same = referee_ != nullptr
                             ? referee_->is_same(tensors.device_memory(role), kept_.at(role),
                                                 tensor_of(workload_, role).bytes())
                             : input.matches(tensors.view(role));
    if (!is_same) return role;
  }
  return std::nullopt;
}

Outcome SeededReference::judge_results(const Tensors& tensors, double max_error) const {
  // What does not pass there is judged again here, which can say why.
  if (referee_ != nullptr && range_.empty()) {
    const Gaps gaps =
        referee_->gaps({tensors.device_memory(Role::output), static_cast<int>(workload_.out)},
                       {kept_.at(Role::output).get(), kept_type_},
                       tensor_of(workload_, Role::output).elements(), bounds());
    if (gaps.wrong < 0 && std::max(error_of(gaps), bound_for_elements(gaps)) <= max_error)
      return {.error = error_of(gaps)};
  }
  return judge(tensors.result_views(), max_error);
}

Outcome SeededReference::judge(const TensorViews& results, double max_error) const {
  const View& output = results.at(Role::output);
  if (!slack_.empty()) return held_to_bound(judge_within_slack(output), max_error);
  Outcome outcome = judge_within_bounds(output, max_error);
  for (const auto& [role, expected] : range_) {
    const Tensor tensor = tensor_of(workload_, role);
    if (outcome.ok() && load_element(tensor.element, results.at(role), 0) != expected[0])
      return wrong_element(tensor, results.at(role), 0, expected[0]);
  }
  return outcome;
}

double SeededReference::expected_at(int64_t index) const {
  double value = 0;
  expected_.with_outputs([&](const auto* expected) { value = expected[index]; });
  return value;
}

Bounds SeededReference::bounds() const {
  if (!is_float(workload_.out)) return {.most = kHalfAStep};
  return {0, element_tolerance(workload_), kTypicalSum, last_rounding_of(workload_.out)};
}

double SeededReference::error_of(const Gaps& gaps) const {
  return expected_.largest() > 0 ? gaps.worst / expected_.largest() : gaps.worst;
}

// A user who accepts more error than usual widens the bound on each element with it.
double SeededReference::bound_for_elements(const Gaps& gaps) const {
  return gaps.widening > 1 ? gaps.widening * default_max_error(workload_.out) : 0;
}

// Where a rounding error can tip a comparison or is magnified, an output's gap says nothing of the
// kernel. The error is that of the others.
Outcome SeededReference::judge_within_slack(const View& output) const {
  constexpr double kTightSlack = 2e-5;
  const Tensor tensor = tensor_of(workload_, Role::output);
  const double largest = expected_.largest();
  Gaps gaps;
  with_loader(tensor.element, output, [&](auto load) {
    expected_.with_outputs([&](const auto* expected) {
      gaps = gaps_of(tensor.elements(), [&](int64_t first, int64_t end) {
        Gaps own;
        for (int64_t i = first; i < end; ++i) {
          if (is_same(load(i), expected[i]) || std::isinf(slack_[i])) continue;
          const double gap = std::abs(load(i) - expected[i]);
          if (!(gap <= slack_[i])) return Gaps{.wrong = i};
          if (slack_[i] <= kTightSlack * largest) own.worst = std::max(own.worst, gap / largest);
        }
        return own;
      });
    });
  });
  if (gaps.wrong < 0) return {.error = gaps.worst};
  return wrong_element(tensor, output, gaps.wrong, expected_at(gaps.wrong));
}

Outcome SeededReference::judge_within_bounds(const View& output, double max_error) const {
  const Tensor tensor = tensor_of(workload_, Role::output);
  Gaps gaps;
  with_loader(tensor.element, output, [&](auto load) {
    expected_.with_outputs([&](const auto* expected) {
      gaps = gaps_of(tensor.elements(), [&, own_bounds = bounds()](int64_t first, int64_t end) {
        Gaps own;
        for (int64_t i = first; i < end; ++i) note_gap(own, own_bounds, i, load(i), expected[i]);
        return own;
      });
    });
  });
  if (gaps.wrong >= 0) return wrong_element(tensor, output, gaps.wrong, expected_at(gaps.wrong));
  const double error = error_of(gaps);
  const double needed = bound_for_elements(gaps);
  Outcome outcome = held_to_bound({.error = error}, max_error);
  if (needed <= max_error) return outcome;
  if (outcome.ok())
    outcome.reason = fmt::format("too inexact for the bound of {:g} on single elements", max_error);
  outcome.reason +=
      ": " + wrong_element(tensor, output, gaps.stray, expected_at(gaps.stray)).reason;
  // Rounded up. A kernel that is further off is not inexact, but wrong.
  if (const double passing = 1.06 * std::max(error, needed); passing < 0.1) {
    outcome.reason += fmt::format("; it would pass --max-error {:.2g}", passing);
  }
  outcome.status = Status::wrong_result;
  return outcome;
}

}  // namespace hone
