// A layer while it is being put together from nodes.
#pragma once

#include "client/import/model.h"
#include "client/import/onnx/node.h"

namespace hone::graph {

struct Draft {
  Layer layer;
  const Node* core = nullptr;
  std::vector<const Node*> nodes;
  const Value* input = nullptr;
  const Value* output = nullptr;
  // Of the output's shape. Empty if the channels have no axis of their own.
  std::optional<size_t> channel_axis;
  bool is_dequantised = false;  // Its nodes work on floats, between quantise-dequantise pairs.

  Workload& workload() { return layer.workload; }
  bool is_constant(Role role) const {
    return layer.operands.contains(role) && layer.operands.at(role).data;
  }
  void bind(Role role, const Value& value) { layer.operands[role] = {value.name, value.data}; }
  // For a scale or a zero point, of which one can stand for all channels. A null one is 0.
  void bind_parameter(Role role, const Value* value, int64_t count = 1);
  // Takes in a node that reads the output.
  void append(const Node& node);

  // Whether more can be folded into the weights and the bias.
  bool can_shift() const;
  bool can_scale() const;
  // By a number for each output channel.
  void shift(const Data& terms);
  void scale(const Data& factors);
};

}  // namespace hone::graph
