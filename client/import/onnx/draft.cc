#include "client/import/onnx/draft.h"

#include <cmath>

#include "base/error.h"
#include "client/import/onnx/constants.h"

namespace hone::graph {
namespace {

constexpr double kMostBias = 0x1p30;

int64_t channel_of_weight(const Workload& workload, int64_t index) {
  if (const Gemm* gemm = workload.gemm())
    return (gemm->b == StorageB::nk ? index / gemm->k : index) % gemm->n;
  const Conv& conv = *workload.conv();
  const int64_t filter = index / conv.taps();
  const int64_t inputs = conv.c / conv.groups;
  const int64_t outputs = conv.k / conv.groups;
  return conv.transposed ? filter / outputs / inputs * outputs + filter % outputs : filter / inputs;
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
  if (!value->data && value->elements() != count)
    layer.caveat = fmt::format("the caller repeats {} for each channel", name(role));
}

void Draft::append(const Node& node) {
  nodes.push_back(&node);
  output = &node.output();
}

bool Draft::can_shift() const {
  const Workload& own = layer.workload;
  const bool in_real_numbers = is_dequantised
                                   ? is_constant(Role::x_scale) && is_constant(Role::w_scale)
                                   : own.quant == Quant::none;
  return in_real_numbers && layer.caveat.empty() && !own.epilogue.add &&
         (!own.epilogue.bias || is_constant(Role::bias));
}

bool Draft::can_scale() const {
  return can_shift() && is_constant(Role::weights) && is_float(input_element(layer.workload.dtype));
}

// An integer bias counts steps of the input's scale times the weights'.
void Draft::shift(const Data& terms) {
  Data added = terms;
  if (is_dequantised) {
    added = [terms, x = layer.operands.at(Role::x_scale).data,
             w = layer.operands.at(Role::w_scale).data] {
      Values values = terms();
      const double x_scale = x()[0];
      const Values w_scales = w();
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = std::nearbyint(values[i] / (x_scale * w_scales[i % w_scales.size()]));
        if (std::abs(values[i]) > kMostBias)
          reject("at its scales, the bias of channel {} leaves no room in an int32 sum", i);
      }
      return values;
    };
  }
  if (std::exchange(workload().epilogue.bias, true)) {
    added = [added, bias = layer.operands.at(Role::bias).data] {
      Values values = added();
      const Values before = bias();
      for (size_t i = 0; i < values.size(); ++i) values[i] += before[i];
      return values;
    };
  }
  layer.operands[Role::bias] = {"", added};
}

void Draft::scale(const Data& factors) {
  for (const Role role : {Role::weights, Role::bias}) {
    if (!is_constant(role)) continue;
    const Data scaled = [factors, role, own = workload(), data = layer.operands.at(role).data] {
      Values values = data();
      const Values by = factors();
      for (int64_t i = 0; i < std::ssize(values); ++i)
        values[i] *= by[role == Role::bias ? i : channel_of_weight(own, i)];
      return values;
    };
    layer.operands[role] = {"", scaled};
  }
}

}  // namespace hone::graph
