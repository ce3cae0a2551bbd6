// Finds attention: a node of its own, or spelt out as a product, a softmax and another product.
#pragma once

#include "graph/layers/layers.h"

namespace hone::graph {

struct AttentionLayer {
  ModelLayer layer;
  std::vector<const Node*> nodes;
};

// The result is empty unless the node is the last of one. It throws for a node of its own that does
// not fit.
std::optional<AttentionLayer> attention_ending_at(const Node& node);

}  // namespace hone::graph
