// Finds the activation that follows a value.
//
// Exporters spell one activation in many ways, as one node or as several. So the nodes are not
// matched by name: they are reduced to a Formula, which must be that of an activation that kernels
// have.
#pragma once

#include "graph/node.h"

namespace hone::graph {

struct ActivationNodes {
  Activation activation = Activation::none;
  std::vector<const Node*> nodes;  // No others read `value`, or any of their outputs but the last.
};

ActivationNodes activation_after(const Value& value);

}  // namespace hone::graph
