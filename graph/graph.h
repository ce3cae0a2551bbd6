// A model's graph, with the shapes and constants that follow from its inputs' shapes. A front end
// builds it, a node at a time.
#pragma once

#include <deque>
#include <memory>

#include "graph/node.h"

namespace hone::graph {

// This is what a model says of a value, for where no rule gives its shape.
struct StatedValue {
  Type type = Type::unknown;
  std::optional<Shape> shape;
};

// Its nodes and values point to each other, so it stays where it is made.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // These reject a name that is defined twice, or is read before it is defined.
  void add_input(const std::string& name, Type type, std::optional<Shape> shape);
  void add_constant(const std::string& name, StoredTensor tensor);
  // An empty name is an input or an output that is left out. A fused operator becomes several
  // nodes.
  void add_node(Node given, const std::vector<std::string>& inputs,
                const std::vector<std::string>& outputs);
  void add_output(const std::string& name);
  void state(const std::string& name, StatedValue stated) { stated_[name] = std::move(stated); }
  // A subgraph reads the value, if there is one, which so cannot be fused away.
  void keep(const std::string& name);
  void add_note(std::string note) { notes_.push_back(std::move(note)); }
  // The constants' data may point into this.
  void hold(std::shared_ptr<const void> storage) { storage_ = std::move(storage); }

  // Each comes after those that it reads.
  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<const Value*>& inputs() const { return inputs_; }
  const std::vector<const Value*>& outputs() const { return outputs_; }
  const std::vector<std::string>& notes() const { return notes_; }
  // The result is null if nothing has the name.
  const Value* find(const std::string& name) const;
  // Why an input of the node has no shape, naming the first node to lose it. Empty if all have one.
  std::string missing_shape(const Node& node) const;

 private:
  Value& define(const std::string& name);
  void infer_outputs(const Node& node);

  std::shared_ptr<const void> storage_;
  std::map<std::string, Value> values_;
  std::deque<Node> nodes_;
  std::vector<const Value*> inputs_;
  std::vector<const Value*> outputs_;
  std::map<std::string, StatedValue> stated_;
  std::map<const Value*, std::string> causes_;  // These explain the missing shapes.
  std::vector<std::string> notes_;
};

}  // namespace hone::graph
