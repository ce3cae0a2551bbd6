#include "kernels/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/reference_sums.h"

namespace hone {
namespace {

// The value for `channel` of a tensor that has one for each, or one for all, or is not there.
float parameter(const TensorValues& inputs, Role role, float absent, int64_t channel = 0) {
  const auto found = inputs.find(role);
  if (found == inputs.end()) return absent;
  return static_cast<float>(found->second[found->second.size() == 1 ? 0 : channel]);
}

// The output channel that the weight at `index` feeds.
int64_t channel_of_weight(const Workload& workload, int64_t index) {
  if (const Gemm* gemm = workload.gemm())
    return (gemm->b == StorageB::kn ? index : index / gemm->k) % gemm->n;
  const Conv& conv = *workload.conv();
  const int64_t filter = index / conv.taps();
  const int64_t group_in = conv.c / conv.groups;
  const int64_t group_out = conv.k / conv.groups;
  if (!conv.transposed) return filter / group_in;
  return filter / group_out / group_in * group_out + filter % group_out;
}

Values as_signs(Values bits) {
  for (double& bit : bits) bit = 2 * bit - 1;
  return bits;
}

Values sums_of_bits(const Workload& workload, const Values& input, const Values& weights) {
  if (workload.bits == Bits::count_and) return sums_of_products(workload, input, weights);
  if (workload.bits == Bits::mixed) return sums_of_products(workload, input, as_signs(weights));
  Values sums = sums_of_products(workload, as_signs(input), as_signs(weights));
  if (workload.bits == Bits::bipolar) return sums;
  // Two bits differ where the product of their signs is -1.
  const Values pairs =
      sums_of_products(workload, Values(input.size(), 1), Values(weights.size(), 1));
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = (pairs[i] - sums[i]) / 2;
  return sums;
}

Values sums_of(const Workload& workload, const TensorValues& inputs) {
  const Values& given_input = inputs.at(Role::input);
  const Values& given_weights = inputs.at(Role::weights);
  if (workload.dtype == DataType::b1) return sums_of_bits(workload, given_input, given_weights);
  if (!workload.has_zero_points()) return sums_of_products(workload, given_input, given_weights);
  Values input = given_input;
  Values weights = given_weights;
  const float input_zero = parameter(inputs, Role::x_zero_point, 0);
  for (double& value : input) value -= input_zero;
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    weights[i] -= parameter(inputs, Role::w_zero_point, 0, channel_of_weight(workload, i));
  }
  return sums_of_products(workload, input, weights);
}

// What one step of an int8 value in this range stands for.
float step_of(const TensorValues& inputs, Role least, Role most) {
  return std::max(std::abs(parameter(inputs, least, 0)), std::abs(parameter(inputs, most, 0))) /
         127;
}

// Gives the output's range, and brings the bias from its own range to that one.
void apply_ranges(const TensorValues& inputs, Values& bias, TensorValues& results) {
  const float step = step_of(inputs, Role::min_data, Role::max_data) *
                     step_of(inputs, Role::min_weight, Role::max_weight);
  results[Role::min_output] = {-step * 0x1p31F};
  results[Role::max_output] = {step * 0x1p31F};
  const float bias_step = step_of(inputs, Role::min_bias, Role::max_bias);
  for (double& value : bias) {
    value = step == 0 ? 0
                      : nearest_in(Element::s32,
                                   std::trunc(static_cast<float>(value) * bias_step / step));
  }
}

double wrapped(double whole) { return static_cast<int32_t>(static_cast<int64_t>(whole)); }

// Takes a sum of integers, bias included, to a float or an 8-bit output.
class Scaler {
 public:
  Scaler(const Workload& workload, const TensorValues& inputs)
      : epilogue_(workload.epilogue),
        out_(workload.out),
        scale_(parameter(inputs, Role::y_scale, 1)),
        zero_(parameter(inputs, Role::y_zero_point, 0)),
        add_scale_(parameter(inputs, Role::add_scale, 1)),
        add_zero_(parameter(inputs, Role::add_zero_point, 0)),
        multipliers_(workload.out_channels()) {
    for (int64_t channel = 0; channel < workload.out_channels(); ++channel) {
      multipliers_[channel] = parameter(inputs, Role::x_scale, 1) *
                              parameter(inputs, Role::w_scale, 1, channel) / scale_;
    }
  }

  double output(double sum, int64_t channel, double residual) const {
    double steps = static_cast<float>(sum) * multipliers_[channel];
    const bool standard = !epilogue_.add && epilogue_.keeps_integers();
    if (!standard) {
      const double added = epilogue_.add ? (residual - add_zero_) * add_scale_ : 0;
      steps = activate(epilogue_.activation, steps * scale_ + added) / scale_;
    } else if (epilogue_.activation != Activation::none) {
      steps = std::clamp<double>(steps, 0,
                                 epilogue_.activation == Activation::relu6 ? 6 / scale_ : INFINITY);
    }
    if (out_ == Element::f32) return steps;
    const auto [least, most] = limits_of(out_);
    return std::clamp((standard ? std::nearbyint(steps) : steps) + zero_, least, most);
  }

 private:
  Epilogue epilogue_;
  Element out_;
  float scale_;
  float zero_;
  float add_scale_;
  float add_zero_;
  std::vector<float> multipliers_;
};

}  // namespace

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::relu: return std::max(x, 0.0);
    case Activation::relu6: return std::clamp(x, 0.0, 6.0);
    case Activation::hardswish: return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::silu: return x / (1 + std::exp(-x));
    case Activation::gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::none: break;
  }
  return x;
}

TensorValues reference_results(const Workload& workload, const TensorValues& inputs) {
  const Values sums = sums_of(workload, inputs);
  const Epilogue& epilogue = workload.epilogue;
  const int64_t channels = workload.out_channels();
  TensorValues results;
  Values bias = epilogue.bias ? inputs.at(Role::bias) : Values(channels);
  if (workload.quant == Quant::minmax) apply_ranges(inputs, bias, results);

  const Conv* conv = workload.conv();
  // How many outputs lie between one channel and the next.
  const int64_t pitch = conv != nullptr && conv->layout == Layout::nchw ? conv->out_pixels() : 1;
  const bool floats = is_float(input_element(workload.dtype));
  const Scaler scaler(workload, inputs);
  Values& output = results[Role::output] = Values(sums.size());
  for (int64_t i = 0; i < std::ssize(output); ++i) {
    const int64_t channel = i / pitch % channels;
    const int64_t pixel = i / (pitch * channels) * pitch + i % pitch;
    const double sum = sums[pixel * channels + channel] + bias[channel];
    const double residual = epilogue.add ? inputs.at(Role::residual)[i] : 0;
    if (floats) {
      output[i] = activate(epilogue.activation, sum + residual);
    } else if (workload.out == Element::s32) {
      output[i] = activate(epilogue.activation, wrapped(sum + residual));
    } else {
      output[i] = scaler.output(sum, channel, residual);
    }
  }
  return results;
}

}  // namespace hone
