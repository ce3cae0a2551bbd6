// An ONNX model's graph, with the shapes and constants that follow from its inputs' shapes.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "base/files.h"
#include "client/import/model.h"
#include "client/import/onnx/node.h"

namespace onnx {
class GraphProto;
class ModelProto;
class ValueInfoProto;
}  // namespace onnx

namespace hone::graph {

// Its nodes and values point to each other, so it stays where it is made.
class Graph {
 public:
  // Rejects bytes that are no model, and inputs whose sizes stay open. External tensors are in
  // `folder`.
  Graph(std::string_view bytes, const Path& folder, const ModelOptions& options);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // Each comes after those that it reads.
  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<std::string>& notes() const { return notes_; }
  // Why an input of the node has no shape, naming the first node to lose it. Empty if all have one.
  std::string missing_shape(const Node& node) const;
  // Tells whether it runs a subgraph, or a function of the model's own.
  bool hides_nodes(const Node& node) const;

 private:
  Value& define(const std::string& name);
  void add_inputs(const ModelOptions& options);
  Shape input_shape(const onnx::ValueInfoProto& input, const ModelOptions& options);
  void add_node(const onnx::NodeProto& proto, int opset, const Path& folder);
  void keep_inner_reads(const onnx::GraphProto& inner);
  void take_stated_shape(Value& value) const;

  std::unique_ptr<onnx::ModelProto> model_;
  std::map<std::string, Value> values_;
  std::deque<Node> nodes_;
  std::map<std::string, int64_t> sizes_;  // The key is the size's name.
  std::map<std::string, const onnx::ValueInfoProto*> stated_;
  std::map<const Value*, std::string> causes_;  // These explain the missing shapes.
  std::vector<std::string> notes_;
};

}  // namespace hone::graph
