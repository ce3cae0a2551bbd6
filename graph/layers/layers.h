// A graph as the layers that Hone can tune: each convolution, product or attention, with the nodes
// round it that its kernel can take in. See docs/importing.md.
#pragma once

#include "graph/graph.h"

namespace hone {

// This is where one of a workload's tensors comes from or goes.
struct Operand {
  std::string value;  // Its name in the graph; empty for a constant that folding has made.
  // Set for a constant. It is valid while its graph is, and throws if the numbers cannot be had.
  std::function<Values()> data;
  bool is_transposed = false;  // The value has the last two axes of the tensor the other way round.
  std::vector<std::string> addends;  // These values are added to it, with broadcasting.
};

struct UntunedNode {
  std::string name;
  std::string op;
  std::string reason;
};

struct ModelLayer {
  Workload workload;
  std::vector<std::string> nodes;  // It stands for these, in the graph's order.
  std::string name;                // This is the name of its convolution or product.
  std::map<Role, Operand> operands;
  std::string caveat;  // This is what of those nodes' work is left to the caller, or empty.
  // Set if the layer can be tuned, but an exported kernel cannot stand for its one node.
  std::optional<UntunedNode> unexported;
};

struct Layers {
  std::vector<ModelLayer> layers;    // In an order in which they can run.
  std::vector<UntunedNode> untuned;  // These do hold products, or may.
  // This is how many nodes of each other operator no layer covers.
  std::map<std::string, int64_t> others;
  // So many nodes could not be read, since the shapes of their inputs are not known.
  int64_t unread_nodes = 0;
};

namespace graph {

struct LayerForm {
  Layout layout = Layout::nchw;
  std::optional<DataType> dtype;  // Without one, each layer has its own.
  // A GPU has no attention and no weights in blocks, and so gets their plain products.
  bool is_for_gpu = false;
};

Layers find_layers(const Graph& graph, const LayerForm& form = {});

}  // namespace graph
}  // namespace hone
