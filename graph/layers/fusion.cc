#include "graph/layers/fusion.h"

#include <algorithm>
#include <cmath>

#include "graph/layers/activation.h"
#include "graph/layers/folded.h"
#include "graph/layers/products.h"
#include "schema/ops/conv.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

constexpr size_t kMostFusedNodes = 32;

const Value* other_input(const Node& node, const Value* own) {
  if (node.inputs.size() != 2 || node.inputs[0] == node.inputs[1]) return nullptr;
  return node.inputs[node.inputs[0] == own ? 1 : 0];
}

// A constant that varies only by channel, as a number for each; or null.
Data by_channel(const Value* value, const Draft& draft) {
  if (value == nullptr || !value->data || value->rank() > draft.output->rank()) return nullptr;
  const int64_t channels = out_channels(draft.layer.workload);
  if (value->elements() == 1) return broadcast(value->data, {}, {channels});
  if (!draft.channel_axis || value->elements() != channels) return nullptr;
  const int64_t axis =
      static_cast<int64_t>(*draft.channel_axis) - (draft.output->rank() - value->rank());
  return axis >= 0 && value->shape.value()[axis] == channels ? value->data : nullptr;
}

bool fold_batch_norm(const Node& node, Draft& draft) {
  const auto is_parameter = [&](const Value* value) {
    return value != nullptr && value->data && value->shape == Shape{out_channels(draft.workload())};
  };
  if (node.inputs.size() != 5 || node.inputs[0] != draft.output ||
      !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_parameter) ||
      node.outputs.size() > 1 || node.integer("training_mode", 0) != 0 || draft.channel_axis != 1) {
    return false;
  }
  const Data factors = [&node] {
    Values values = node.inputs[1]->data();
    const Values variances = node.inputs[4]->data();
    for (size_t i = 0; i < values.size(); ++i)
      values[i] /= std::sqrt(variances[i] + node.real("epsilon", 1e-5));
    return values;
  };
  return draft.fold(factors, [&node, factors] {
    Values terms = node.inputs[2]->data();
    const Values means = node.inputs[3]->data();
    const Values by = factors();
    for (size_t i = 0; i < terms.size(); ++i) terms[i] -= means[i] * by[i];
    return terms;
  });
}

bool fold(const Node& node, Draft& draft) {
  if (node.op == "BatchNormalization") return fold_batch_norm(node, draft);
  if (node.op == "Identity") return true;
  const Data constant = by_channel(other_input(node, draft.output), draft);
  const bool comes_first = node.inputs[0] == draft.output;
  if (!constant) return false;
  if (node.op == "Add") return draft.fold(nullptr, constant);
  if (node.op == "Mul") return draft.fold(constant, nullptr);
  if (node.op == "Sub" && comes_first) return draft.fold(nullptr, mapped(constant, std::negate()));
  return node.op == "Div" && comes_first &&
         draft.fold(mapped(constant, [](double divisor) { return 1 / divisor; }), nullptr);
}

// Returns the residual, or null.
const Value* add_residual(const Node& node, Draft& draft) {
  const Value* other = other_input(node, draft.output);
  if ((node.op != "Add" && node.op != "Sum") || other == nullptr ||
      other->shape != draft.output->shape || draft.workload().epilogue.add)
    return nullptr;
  // A constant is stored channels first.
  if (other->data && draft.workload().as<Conv>() != nullptr &&
      draft.workload().get<Conv>().layout != Layout::nchw)
    return nullptr;
  draft.workload().epilogue.add = true;
  draft.bind(Role::residual, *other);
  draft.append(node);
  return other;
}

// A residual has the output's type, so it must have been quantised alike.
void quantise_output(const Node& node, const Value* residual, Draft& draft) {
  const Element out = node.output().element().value_or(Element::f32);
  if (node.op != "QuantizeLinear" || node.inputs[0] != draft.output || !is_eight_bit(out) ||
      node.shaped(1).elements() != 1 || !has_constant_parameters(node))
    return;
  const auto scale = [&](Role role) { return draft.layer.operands.at(role).data; };
  if (!keeps_values(multipliers(scale(Role::x_scale), scale(Role::w_scale), node.shaped(1).data)))
    return;
  if (residual != nullptr) {
    const Value* source = quantised_source(*residual);
    if (source == nullptr || source->element() != out) return;
    const Data one = [] { return Values{1}; };
    if (!keeps_values(multipliers(residual->producer->shaped(1).data, one, node.shaped(1).data)))
      return;
    draft.bind(Role::residual, *source);
    draft.bind_parameter(Role::add_scale, residual->producer->input(1));
    draft.bind_parameter(Role::add_zero_point, residual->producer->input(2));
    if (residual->only_reader() != nullptr) draft.nodes.push_back(residual->producer);
  }
  draft.workload().out = out;
  draft.bind_parameter(Role::y_scale, node.input(1));
  draft.bind_parameter(Role::y_zero_point, node.input(2));
  draft.append(node);
}

// The node must pad with zeros, on the axes that the filter slides along.
bool absorb_pad(const Node& node, Conv& conv) {
  const size_t rank = conv.axes.size() + 2;
  const bool has_zeros =
      node.input(2) != nullptr ? node.input(2)->scalar() == 0 : node.real("value", 0) == 0;
  const auto is_known = [](const Value* list) { return list == nullptr || list->numbers; };
  if (conv.transposed || !has_zeros || node.text("mode", "constant") != "constant" ||
      !is_known(node.input(1)) || !is_known(node.input(3)))
    return false;
  Shape pads = node.integers("pads", 1).value_or(Shape{});
  if (const std::optional<Shape> axes = node.integers("axes", 3);
      axes && pads.size() == 2 * axes->size()) {
    const Values all =
        for_all_axes(node, {pads.begin(), pads.end()}, *axes, Values(2 * node.shaped(0).rank()), 2);
    pads.resize(all.size());
    std::ranges::transform(all, pads.begin(), moderate_integer);
  }
  if (pads.size() != 2 * rank || std::ranges::min(pads) < 0 ||
      std::ranges::max(pads) > kMaxStep / 2 || pads[0] + pads[1] + pads[rank] + pads[rank + 1] != 0)
    return false;
  for (size_t i = 2; i < rank; ++i) {
    Axis& axis = conv.axes[i - 2];
    axis.in -= pads[i] + pads[rank + i];
    axis.pad_before += pads[i];
    axis.pad_after += pads[rank + i];
  }
  return true;
}

// A convolution that was asked to write channels last would give another order, unless it has one
// pixel.
bool only_renames(const Node& node, Layout layout) {
  const bool flattens = node.op == "Flatten" || node.op == "Reshape" || node.op == "Squeeze";
  if (!flattens || node.output().rank() != 2) return false;
  const Value& input = node.shaped(0);
  return layout == Layout::nchw || input.rank() < 3 ||
         input.elements() == input.shape.value()[0] * input.shape.value()[1];
}

void absorb_input(Draft& draft, Layout layout) {
  const Node* node = draft.input->producer;
  if (node == nullptr || draft.input->only_reader() != draft.core || node->input(0) == nullptr ||
      !node->input(0)->shape || std::ranges::count(draft.core->inputs, draft.input) > 1) {
    return;
  }
  Conv* conv = draft.workload().attributes.as<Conv>();
  // An integer convolution pads with its zero point.
  if (conv != nullptr
          ? node->op == "Pad" && draft.workload().quant == Quant::none && absorb_pad(*node, *conv)
          : only_renames(*node, layout)) {
    draft.nodes.push_back(node);
    draft.input = node->input(0);
  }
}

}  // namespace

void fuse(Draft& draft, Layout layout, const std::set<const Node*>& taken) {
  if (Conv* conv = draft.workload().attributes.as<Conv>()) conv->layout = layout;
  // Whoever runs the model computes such a node, and so needs those around it.
  if (draft.layer.unexported) return;
  absorb_input(draft, layout);
  // What follows a QLinear node works on rounded values.
  if (is_eight_bit(draft.workload().out) || !draft.layer.caveat.empty()) return;
  const auto next = [&]() -> const Node* {
    const Node* node = draft.output->only_reader();
    const bool fits =
        node != nullptr && node->output().shape == draft.output->shape && !taken.contains(node);
    return fits && draft.nodes.size() < kMostFusedNodes ? node : nullptr;
  };
  for (const Node* node = next(); node != nullptr && fold(*node, draft); node = next())
    draft.append(*node);
  const Value* residual = next() != nullptr ? add_residual(*next(), draft) : nullptr;
  const ActivationNodes found = activation_after(*draft.output);
  if (draft.workload().out != Element::s32 || found.activation == Activation::relu) {
    draft.workload().epilogue.activation = found.activation;
    for (const Node* node : found.nodes) draft.append(*node);
  }
  if (draft.is_dequantised && next() != nullptr) quantise_output(*next(), residual, draft);
}

}  // namespace hone::graph
