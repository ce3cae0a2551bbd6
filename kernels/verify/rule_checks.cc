#include "kernels/verify/rule_checks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/numbers.h"
#include "kernels/space/number_rules.h"
#include "schema/ops/product/operator.h"

namespace hone {
namespace {

constexpr int64_t kMostProducts = 1 << 23;  // The probes of one run may take so many.
constexpr int64_t kMostProbes = 1 << 17;
constexpr int64_t kLeastChannels = 6;  // One for each kind of uneven filter, and one more.
// Packing is most of a check's time for a larger workload, which so gets one set of weights less.
constexpr int64_t kMostPeakedWeights = 1 << 18;

// A hard input is kept for the next kernel if it is this small, or this small a part of the
// tensors.
constexpr int64_t kMostKeptBytes = 4 << 20;
constexpr int64_t kKeptPart = 10;

constexpr double kSteepestActivation = 1.5;  // Hardswish, at 3.
constexpr double kEpilogueRoundings = 16;
constexpr double kTf32Product = 0x1p-10;  // Each factor is rounded by half of this.
constexpr double kHalfSums = kHalfChain * 0x1p-11;

bool is_piecewise_linear(const Epilogue& epilogue) { return epilogue.keeps_integers(); }

std::vector<int64_t> spread_over(int64_t channels, int64_t count) {
  std::vector<int64_t> chosen(count);
  for (int64_t i = 1; i < count; ++i) chosen[i] = i * (channels - 1) / (count - 1);
  return chosen;
}

}  // namespace

RuleChecks::RuleChecks(const Workload& workload, const SeededReference& usual, uint64_t seed)
    : workload_(workload), windows_(workload), usual_(usual), seed_(seed), random_(seed) {
  const int64_t affordable =
      std::min(kMostProducts / windows_.length(), kMostProbes) / windows_.rows();
  channels_ = spread_over(windows_.out_channels(),
                          std::min(windows_.out_channels(), std::max(kLeastChannels, affordable)));
  using enum InputKind;
  add_runs(WeightKind::usual, {not_finite, outliers, grey, large_mean});
  add_runs(WeightKind::uneven, {sparse, steps});
  if (tensor_of(workload, Role::weights).elements() <= kMostPeakedWeights)
    add_runs(WeightKind::peaked, {grey});

  for (int64_t sample = 0; sample < windows_.samples && windows_.samples > 1; ++sample)
    is_spoilt_.push_back(sample == 0 || (sample + 1 < windows_.samples && random_() % 2 == 0));
}

void RuleChecks::add_runs(WeightKind weights, const std::vector<InputKind>& kinds) {
  const int64_t bands = HardInputs(workload_, seed_).bands();
  for (auto first = kinds.begin(); first != kinds.end();) {
    const auto end = first + std::min<int64_t>(kinds.end() - first, bands);
    runs_.push_back({weights, {first, end}, random_()});
    first = end;
  }
}

void RuleChecks::set_input(Run& run, Tensors& tensors) const {
  if (!run.input.empty()) return tensors.write(Role::input, run.input);
  tensors.edit(Role::input, false, [&](std::span<std::byte> input) {
    HardInputs(workload_, run.seed).fill(run.kinds, run.weights != WeightKind::uneven, input);
    if (std::ssize(input) <= std::max(kMostKeptBytes, tensor_bytes(workload_) / kKeptPart))
      run.input.assign(input.begin(), input.end());
  });
}

std::vector<RuleChecks::Probe> RuleChecks::probes_for(const Tensors& tensors) {
  const View input = tensors.view(Role::input);
  const View weights = tensors.view(Role::weights);
  const View biases = workload_.epilogue.bias ? tensors.view(Role::bias) : View();
  const View residuals = workload_.epilogue.add ? tensors.view(Role::residual) : View();
  const Element element = workload_.dtype.input;
  const int64_t length = windows_.length();
  const int64_t count = std::ssize(channels_);
  const int64_t affordable = std::min(kMostProducts / length, kMostProbes) / count;
  const int64_t stretch = ceil_div(windows_.rows(), std::max<int64_t>(affordable, 1));
  std::vector<Probe> probes;
  std::vector<int64_t> sources(windows_.taps);
  Values filters(count * length);
  Values totals(count);
  Values window(length);
  int64_t batch = -1;
  for (int64_t first = 0; first < windows_.rows(); first += stretch) {
    const int64_t row =
        first + static_cast<int64_t>(random_() % std::min(stretch, windows_.rows() - first));
    if (std::exchange(batch, row / windows_.batch_rows()) != batch) {
      std::ranges::fill(totals, 0);
      for (int64_t at = 0; at < count * length; ++at) {
        filters[at] = load_element(element, weights,
                                   windows_.filter_at(batch, channels_[at / length]) +
                                       at % windows_.group_in * windows_.weight_step() +
                                       at % length / windows_.group_in);
        totals[at / length] += std::abs(filters[at]);
      }
    }
    windows_.sources_of(row, sources);
    double largest = 0;  // It is that of the finite inputs.
    for (int64_t i = 0, group = -1; i < count; ++i) {
      if (std::exchange(group, channels_[i] / windows_.group_out) != group) {
        largest = 0;
        auto value = window.begin();
        for (const int64_t source : sources) {
          for (int64_t c = group * windows_.group_in; c < (group + 1) * windows_.group_in; ++c) {
            *value =
                source < 0 ? 0 : load_element(element, input, source + c * windows_.input_step());
            if (std::isfinite(*value)) largest = std::max(largest, std::abs(*value));
            ++value;
          }
        }
      }
      // Nothing is promised of sums in f16 that can overflow.
      if (workload_.dtype.has_half_sums && std::isfinite(totals[i]) &&
          totals[i] * largest * (1 + kHalfSums) > limits_of(Element::f16).most)
        continue;
      const bool is_spoilt = spoils_channels(workload_) && !std::isfinite(totals[i]);
      const double sum = is_spoilt ? NAN
                                   : std::transform_reduce(window.begin(), window.end(),
                                                           &filters[i * length], 0.0);
      const int64_t at = windows_.output_at(row) + channels_[i] * windows_.output_step();
      probes.push_back(probe(at, biases.empty() ? 0 : load_element(element, biases, channels_[i]),
                             residuals.empty() ? 0 : load_element(workload_.out, residuals, at),
                             sum, std::isfinite(sum) ? totals[i] * largest : 0));
    }
  }
  return probes;
}

RuleChecks::Probe RuleChecks::probe(int64_t at, double bias, double residual, double sum,
                                    double reach) const {
  const Epilogue& epilogue = workload_.epilogue;
  const double expected = activate(epilogue.activation, sum + bias + residual);
  // A window of zeros gives exactly the bias, which the output's type always holds.
  if (reach == 0 && !epilogue.add && is_piecewise_linear(epilogue)) return {at, expected, 0, 0};
  const double sizes = std::abs(std::isfinite(sum) ? sum : 0) + std::abs(bias) +
                       std::abs(residual) + (epilogue.activation == Activation::sigmoid ? 1 : 0);
  const double underflow =
      (workload_.out == Element::f16 ? 0x1p-24 : 0x1p-126) +
      (workload_.dtype.has_half_sums ? 0x1p-24 * static_cast<double>(windows_.length()) : 0);
  return {at, expected, reach * (is_piecewise_linear(epilogue) ? 1 : kSteepestActivation),
          kEpilogueRoundings * rounding_of(Element::f32) * sizes +
              rounding_of(workload_.out) * std::abs(expected) + underflow};
}

std::string RuleChecks::judge(const Run& run, const View& output, double max_error) const {
  const Element out = workload_.out;
  const bool is_unsigned = run.weights == WeightKind::uneven && workload_.epilogue == Epilogue{};
  const double narrowing = workload_.dtype.is_tf32         ? kTf32Product
                           : workload_.dtype.has_half_sums ? kHalfSums
                                                           : 0;
  for (const auto& [at, expected, reach, rounding] : run.probes) {
    const double value = load_element(out, output, at);
    const double bound =
        (std::max(max_error, default_max_error(out)) + narrowing) * reach + rounding;
    const bool has_overflowed = std::isinf(value) && value * expected > 0 &&
                                std::abs(expected) + bound > limits_of(out).most;
    const char* rule = nullptr;
    if (!std::isfinite(expected) || !std::isfinite(value)) {
      if (value != expected && !(std::isnan(value) && std::isnan(expected)) && !has_overflowed)
        rule = "NaN and infinities must appear where a plain sum puts them";
    } else if (std::abs(value - expected) > bound) {
      rule = "an output must be as exact as its own window allows";
    } else if (is_unsigned && value < 0) {
      rule = "no sum may be negative where no input and no weight is";
    }
    if (rule != nullptr) {
      return fmt::format("{}: on hard inputs, output element {} is {:.9g}, but should be {:.9g}",
                         rule, at, value, expected);
    }
  }
  return "";
}

std::string RuleChecks::dependence(Tensors& tensors, Kernel& kernel) const {
  if (is_spoilt_.empty()) return "";
  const auto digests = [&] {
    const View output = tensors.view(Role::output);
    const size_t size = output.size() / is_spoilt_.size();
    std::vector<size_t> each(is_spoilt_.size());
    for (size_t sample = 0; sample < each.size(); ++sample) {
      if (is_spoilt_[sample]) continue;
      each[sample] = std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(&output[sample * size]), size});
    }
    return each;
  };
  const std::vector<size_t> before = digests();
  tensors.edit(Role::input, true, [&](std::span<std::byte> input) {
    HardInputs maker(workload_, seed_);
    for (int64_t sample = 0; sample < windows_.samples; ++sample) {
      if (is_spoilt_[sample]) maker.spoil(sample, input);
    }
  });
  kernel.run();
  const std::vector<size_t> after = digests();
  const auto changed = std::ranges::mismatch(before, after).in1;
  if (changed == before.end()) return "";
  return fmt::format("samples must be independent: the output of sample {} changed with the others",
                     changed - before.begin());
}

std::string RuleChecks::breach(Tensors& tensors, Kernel& kernel, double max_error) {
  std::string fault = dependence(tensors, kernel);
  WeightKind packed = WeightKind::usual;
  if (product_of(workload_).scales_input(workload_)) {
    // The hard inputs are then what the sums get.
    const Tensor scale = tensor_of(workload_, Role::factors);
    tensors.write(scale.role, encode(scale, Values(scale.elements(), 1)));
  }
  for (auto run = runs_.begin(); fault.empty() && run != runs_.end(); ++run) {
    if (std::exchange(packed, run->weights) != packed) {
      tensors.edit(Role::weights, false, [&](std::span<std::byte> weights) {
        usual_.input(Role::weights).copy_to(weights);
        harden_weights(workload_, packed, channels_, weights);
      });
      kernel.prepare();
    }
    set_input(*run, tensors);
    if (run->probes.empty()) run->probes = probes_for(tensors);
    kernel.run();
    const std::string buffer = kernel.overrun_buffer();
    fault = buffer.empty() ? judge(*run, tensors.view(Role::output), max_error)
                           : fmt::format("on hard inputs, it wrote beside its {} buffer", buffer);
  }
  return fault;
}

}  // namespace hone
