// The definition of a sum of products with its epilogue, in float64.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "schema/ops/product/operator.h"
#include "schema/ops/product/sums.h"

namespace hone {
namespace {

// The value for `channel` of a tensor that has one for each, or one for all, or is not there.
float parameter(const TensorValues& inputs, Role role, float absent, int64_t channel = 0) {
  const auto found = inputs.find(role);
  if (found == inputs.end()) return absent;
  return static_cast<float>(found->second[found->second.size() == 1 ? 0 : channel]);
}

// The bias, the scales, the zero points and the ranges.
TensorValues parameters_of(const Workload& workload, const TensorViews& inputs) {
  TensorValues parameters;
  for (const auto& [role, bytes] : inputs) {
    if (role == Role::bias || is_quantisation(role))
      parameters[role] = decode(tensor_of(workload, role), bytes);
  }
  return parameters;
}

Factor factor_of(const Workload& workload, Role role, const TensorViews& inputs,
                 const TensorValues& parameters) {
  const Tensor tensor = tensor_of(workload, role);
  if (tensor.element == Element::b1) {
    const bool is_sign =
        workload.bits != Bits::count_and && (workload.bits != Bits::mixed || role == Role::weights);
    return {Element::u8,
            View::owning(unpacked_bits(tensor, inputs.at(role))),
            is_sign ? 2.0 : 1.0,
            {is_sign ? 1.0 : 0.0}};
  }
  if (workload.dtype.is_tf32) {
    Bytes rounded(inputs.at(role).begin(), inputs.at(role).end());
    for (float& value : std::span(reinterpret_cast<float*>(rounded.data()), tensor.elements()))
      value = nearest_tf32(value);
    return {Element::f32, View::owning(std::move(rounded))};
  }
  const auto zeros = parameters.find(role == Role::input ? Role::x_zero_point : Role::w_zero_point);
  return {tensor.element, inputs.at(role), 1,
          zeros == parameters.end() ? Values{0} : zeros->second};
}

// Each product is rounded to float32, as it is by a node of its own.
Factor scaled_input(const Windows& windows, const TensorViews& inputs) {
  Bytes scaled(inputs.at(Role::input).begin(), inputs.at(Role::input).end());
  const View& factors = inputs.at(Role::factors);
  for (int64_t row = 0; row < windows.samples * windows.in_pixels; ++row) {
    const int64_t sample = row / windows.in_pixels;
    int64_t at = windows.input_at(sample, row % windows.in_pixels);
    for (int64_t c = 0; c < windows.in_channels(); ++c, at += windows.input_step()) {
      const double factor = load_element(Element::f32, factors, sample * windows.in_channels() + c);
      store_element(Element::f32, load_element(Element::f32, scaled, at) * factor, scaled, at);
    }
  }
  return {Element::f32, View::owning(std::move(scaled))};
}

// Gives what one step of an int8 value in this range stands for.
float step_of(const TensorValues& inputs, Role least, Role most) {
  return std::max(std::abs(parameter(inputs, least, 0)), std::abs(parameter(inputs, most, 0))) /
         127;
}

float output_step_of(const TensorValues& inputs) {
  return step_of(inputs, Role::min_data, Role::max_data) *
         step_of(inputs, Role::min_weight, Role::max_weight);
}

// Brings the bias from its own range to the output's.
void apply_ranges(const TensorValues& inputs, Values& bias) {
  const float step = output_step_of(inputs);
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
        multipliers_(out_channels(workload)) {
    for (int64_t channel = 0; channel < out_channels(workload); ++channel) {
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

void ProductOperator::evaluate(const Workload& workload, const TensorViews& inputs,
                               const TakeOutputs& take) const {
  evaluate_product(workload, inputs, take, hone::sum_products);
}

void evaluate_product(const Workload& workload, const TensorViews& inputs, const TakeOutputs& take,
                      const SumProducts& sum_products) {
  const Windows windows(workload);
  const Epilogue& epilogue = workload.epilogue;
  const TensorValues parameters = parameters_of(workload, inputs);
  Values bias = epilogue.bias ? parameters.at(Role::bias) : Values(windows.out_channels());
  if (workload.quant == Quant::minmax) apply_ranges(parameters, bias);
  const bool floats = is_float(workload.dtype.input);
  const bool counts_differences =
      workload.dtype == DataType::b1 && workload.bits == Bits::count_xor;
  const Scaler scaler(workload, parameters);
  const View residuals = epilogue.add ? inputs.at(Role::residual) : View();
  const int64_t step = windows.output_step();

  const auto finish = [&](const SumsOfRow& row) {
    const int64_t first = windows.output_at(row.row) + row.first_channel * step;
    for (int64_t i = 0; i < std::ssize(row.sums); ++i) {
      double& value = row.sums[i];
      // Two bits differ where the product of their signs is -1.
      if (counts_differences) value = (static_cast<double>(row.terms) - value) / 2;
      const int64_t channel = row.first_channel + i;
      const double sum = value + bias[channel];
      const double residual =
          epilogue.add ? load_element(workload.out, residuals, first + i * step) : 0;
      if (floats) {
        value = activate(epilogue.activation, sum + residual);
      } else if (workload.out == Element::s32) {
        value = activate(epilogue.activation, wrapped(sum + residual));
      } else {
        value = scaler.output(sum, channel, residual);
      }
    }
    take({first, step, row.sums});
  };
  sum_products(windows,
               product_of(workload).scales_input(workload)
                   ? scaled_input(windows, inputs)
                   : factor_of(workload, Role::input, inputs, parameters),
               factor_of(workload, Role::weights, inputs, parameters), finish);
}

TensorValues ProductOperator::scalar_results(const Workload& workload,
                                             const TensorViews& inputs) const {
  if (workload.quant != Quant::minmax) return {};
  const float most = output_step_of(parameters_of(workload, inputs)) * 0x1p31F;
  return {{Role::min_output, {-most}}, {Role::max_output, {most}}};
}

}  // namespace hone
