// A graph as ONNX Runtime shows it to a provider, in plain values.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "graph/node.h"

namespace hone::provider {

struct ListedValue {
  graph::Type type = graph::Type::unknown;
  std::optional<Shape> shape;        // A size is -1 where it is open.
  std::vector<std::string> symbols;  // Each axis has its name here, or an empty one.
  // A constant has these. They are ONNX Runtime's, and last only until its call returns.
  std::optional<std::string_view> bytes;

  graph::StoredTensor tensor() const;
};

struct ListedAttribute {
  int kind = 0;  // This is as in onnx.proto.
  graph::Attribute value;
  ListedValue tensor;
};

struct ListedNode {
  const OrtNode* handle = nullptr;
  std::string name;
  std::string op;
  std::string domain;
  std::vector<std::string> inputs;  // One that is left out is empty.
  std::vector<std::string> outputs;
  std::vector<std::string> inner_reads;  // Its subgraphs read these.
  bool has_subgraph = false;
  std::map<std::string, ListedAttribute> attributes;
};

struct Listing {
  // Only from version 1.24 on does ONNX Runtime tell a scalar from a value without a shape.
  Listing(Ort::ConstGraph graph, bool tells_scalars);

  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;  // The key is the domain.
  std::vector<ListedNode> nodes;          // Each comes after those that it reads.
  std::map<std::string, ListedValue> values;
  std::vector<std::string> outputs;
  std::vector<Ort::Value> tensors;  // These hold the bytes of the attributes.
};

}  // namespace hone::provider
