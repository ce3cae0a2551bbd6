// A layer while it is being put together from nodes.
#pragma once

#include "graph/layers/layers.h"
#include "graph/node.h"

namespace hone::graph {

struct Draft {
  ModelLayer layer;
  const Node* core = nullptr;
  std::vector<const Node*> nodes;
  const Value* input = nullptr;
  const Value* output = nullptr;
  // This is an axis of the output's shape. Empty if the channels have no axis of their own.
  std::optional<size_t> channel_axis;
  bool is_dequantised = false;    // Its nodes work on floats, between quantise-dequantise pairs.
  Element stored = Element::f32;  // An export has float weights and their bias in this type.
  bool may_overflow = false;      // If so, `silence_dead_channels` has to follow the folds.
  // Later folds start from these, so that the constants are rounded only once.
  Data own_weights;
  Data factors;    // It is null until a factor is folded in.
  Data real_bias;  // It is null until a bias is folded in.

  Workload& workload() { return layer.workload; }
  bool is_constant(Role role) const {
    return layer.operands.contains(role) && layer.operands.at(role).data;
  }
  void bind(Role role, const Value& value) { layer.operands[role] = {value.name, value.data}; }
  // This is for a scale or a zero point, of which one can stand for all channels. A null one is 0.
  void bind_parameter(Role role, const Value* value, int64_t count = 1);
  // Takes in a node that reads the output.
  void append(const Node& node);

  // Tells whether more can be folded into the weights and the bias.
  bool can_shift() const;
  bool can_scale() const;
  // Multiplies each output channel by its factor, and then adds its term; either may be null. It
  // returns false and changes nothing if the layer cannot give the result within rounding.
  [[nodiscard]] bool fold(const Data& new_factors, const Data& terms);
  // Of a dequantised layer, this is the integer bias that stands for `bias`.
  Data in_steps(const Data& bias) const;
  // The result is false, with nothing changed, if a sum could overflow in a channel that matters.
  [[nodiscard]] bool silence_dead_channels();
};

}  // namespace hone::graph
