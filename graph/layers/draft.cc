#include "graph/layers/draft.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "graph/layers/folded.h"
#include "schema/ops/product/operator.h"

namespace hone::graph {
namespace {

// Element by element. If one of the two is null, the result is the other.
template <class Operation>
Data combined(const Data& first, const Data& second, Operation operation) {
  if (!first || !second) return first ? first : second;
  return [=] {
    Values values = first();
    std::ranges::transform(values, second(), values.begin(), operation);
    return values;
  };
}

}  // namespace

void Draft::bind_parameter(Role role, const Value* value, int64_t count) {
  if (value == nullptr) {
    layer.operands[role] = {"", [count] { return Values(count); }};
    return;
  }
  if (!value->shape || (value->elements() != 1 && value->elements() != count))
    reject("its {} has neither one value nor one for each output channel", name(role));
  layer.operands[role] = {
      value->name, value->data ? broadcast(value->data, {value->elements()}, {count}) : nullptr};
}

void Draft::append(const Node& node) {
  nodes.push_back(&node);
  output = &node.output();
}

bool Draft::can_shift() const {
  const Workload& own = layer.workload;
  const bool in_real_numbers = is_dequantised || own.quant == Quant::none;
  return in_real_numbers && layer.caveat.empty() && !own.epilogue.add &&
         (!own.epilogue.bias || is_constant(Role::bias));
}

bool Draft::can_scale() const {
  return can_shift() && is_constant(Role::weights) && is_float(layer.workload.dtype.input) &&
         layer.workload.op().product() != nullptr;
}

bool Draft::fold(const Data& new_factors, const Data& terms) {
  if (!(new_factors ? can_scale() : can_shift())) return false;
  Data bias = real_bias;
  if (!bias && is_constant(Role::bias)) bias = layer.operands.at(Role::bias).data;
  if (bias && !new_factors && cancels(bias, terms)) return false;
  if (bias) bias = combined(bias, new_factors, std::multiplies());
  bias = combined(bias, terms, std::plus());

  std::map<Role, Data> folded;
  const Element bias_type = workload().out == Element::s32 ? Element::s32 : stored;
  if (bias) folded[Role::bias] = is_dequantised ? in_steps(bias) : within_range(bias_type, bias);
  const Data all_factors = combined(factors, new_factors, std::multiplies());
  const Data weights = own_weights ? own_weights : layer.operands.at(Role::weights).data;
  if (new_factors) folded[Role::weights] = scaled_weights(workload(), stored, weights, all_factors);
  if (!std::ranges::all_of(folded, [](const auto& entry) { return keeps_values(entry.second); }))
    return false;

  for (const auto& [role, data] : folded) layer.operands[role] = {"", data};
  workload().epilogue.bias = bias != nullptr;
  own_weights = weights;
  factors = all_factors;
  real_bias = bias;
  return true;
}

Data Draft::in_steps(const Data& bias) const {
  const auto data = [&](Role role) { return layer.operands.at(role).data; };
  return bias_in_steps(
      layer.workload,
      {data(Role::x_scale), data(Role::w_scale), data(Role::w_zero_point), data(Role::weights)},
      bias, may_overflow && is_constant(Role::weights));
}

bool Draft::silence_dead_channels() {
  const Workload& own = layer.workload;
  const auto constant = [&](Role role) { return is_constant(role); };
  if (own.quant == Quant::none || (own.epilogue.bias && !is_constant(Role::bias)) ||
      !std::ranges::all_of(
          std::array{Role::weights, Role::x_scale, Role::w_scale, Role::w_zero_point}, constant))
    return true;
  const auto data = [&](Role role) { return layer.operands.at(role).data; };
  std::optional<Requantisation> bytes;
  if (is_constant(Role::y_scale) && is_constant(Role::y_zero_point) && !own.epilogue.add &&
      own.epilogue.keeps_integers()) {
    const auto steps = [range = limits_of(own.out), zero_point = data(Role::y_zero_point),
                        is_rectified = own.epilogue.activation != Activation::none] {
      const double zero = zero_point()[0];
      return Limits{is_rectified ? 0 : range.least - zero, range.most - zero};
    };
    bytes = {multipliers(data(Role::x_scale), data(Role::w_scale), data(Role::y_scale)), steps};
  }
  const Data no_bias = [channels = out_channels(own)] { return Values(channels); };
  const Data weights = without_dead_channels(
      own,
      {data(Role::x_scale), data(Role::w_scale), data(Role::w_zero_point), data(Role::weights)},
      own.epilogue.bias ? data(Role::bias) : no_bias, bytes);
  if (!keeps_values(weights)) return false;
  layer.operands.at(Role::weights).data = weights;
  if (!own.epilogue.bias) return true;
  // A kernel takes no bias whose size is beyond int32, and only a dead channel has one.
  layer.operands.at(Role::bias).data = [bias = data(Role::bias)] {
    Values values = bias();
    std::ranges::replace(values, INT32_MIN, -INT32_MAX);
    return values;
  };
  return true;
}

}  // namespace hone::graph
