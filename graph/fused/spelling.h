// Writes a fused operator, such as those of ONNX Runtime's optimiser, as plain nodes. Hone then
// finds its own layers among them, just as in a model that was never fused.
#pragma once

#include "graph/graph.h"

namespace hone::graph {

using Names = std::vector<std::string>;
using NodeAttributes = std::map<std::string, Attribute>;

// The result is false, and nothing is added, for another operator. It is also false for a node that
// cannot be spelt, which then gets its refusal.
bool spell_out(Node& node, const Names& inputs, const Names& outputs, Graph& graph);

// It collects the nodes, so that a refusal leaves none behind. Values go by their names.
class Spelling {
 public:
  Spelling(const Node& node, const Names& inputs, const Names& outputs, const Graph& graph)
      : node_(node), inputs_(inputs), outputs_(outputs), graph_(graph) {}

  const Node& node() const { return node_; }
  // These give an empty name for one that is left out.
  std::string input(size_t index) const { return index < inputs_.size() ? inputs_[index] : ""; }
  std::string output(size_t index) const { return index < outputs_.size() ? outputs_[index] : ""; }
  bool has(size_t index) const { return !input(index).empty(); }
  // These throw if the node lacks the input, or if it has another rank.
  const Value& value(size_t index) const;
  Shape shape(size_t index, size_t rank) const;

  // Gives the name of the node's result, which is `name` unless that is empty.
  std::string add(const std::string& op, const Names& inputs, NodeAttributes attributes = {},
                  std::string name = "");
  Names add_several(const std::string& op, const Names& inputs, NodeAttributes attributes,
                    Names names);
  // Gives the first alone if the second is left out.
  std::string plus(const std::string& first, const std::string& second);
  std::string reshaped(const std::string& name, const Shape& shape, std::string result = "");
  std::string constant(Type type, Shape shape, Data data);
  std::string scalar(Type type, double number);
  std::string integers(const Shape& list);
  // Makes the value that the last node gave the first output.
  void finish(const std::string& name);

  void add_to(Graph& graph) &&;

 private:
  struct Pending {
    Node node;
    Names inputs;
    Names outputs;
  };

  std::string fresh_name();

  const Node& node_;
  const Names& inputs_;
  const Names& outputs_;
  const Graph& graph_;
  std::vector<std::pair<std::string, StoredTensor>> constants_;
  std::vector<Pending> nodes_;
  int64_t names_ = 0;
};

inline Attribute integer_attribute(int64_t number) { return {.integers = {number}}; }
inline Attribute real_attribute(double number) { return {.reals = {number}}; }
inline NodeAttributes cast_to(Type type) {
  return {{"to", integer_attribute(static_cast<int>(type))}};
}

struct Fused {
  std::string op;
  std::string attributes;  // It knows these, with spaces between. Any other is refused.
  void (*spell)(Spelling&);
};

// Each of these has a file in this folder.
std::vector<Fused> fused_attentions();
std::vector<Fused> fused_decoders();
std::vector<Fused> fused_layers();

// Gives the product of 8-bit values less their zero points, times both scales, in float32.
std::string scaled_integer_product(Spelling& spelling, const Names& factors_and_zero_points,
                                   const std::string& input_scale, const std::string& weight_scale);

}  // namespace hone::graph
