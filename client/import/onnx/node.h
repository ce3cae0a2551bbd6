// The values and nodes of an ONNX graph.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/elements.h"

namespace onnx {
class AttributeProto;
class NodeProto;
}  // namespace onnx

namespace hone::graph {

// A constant's numbers. They are computed only when asked for, since tuning needs no weights.
// Throws if they cannot be had.
using Data = std::function<Values()>;

// Sizes that depend on the input are known only if they are computed from constants this small.
constexpr int64_t kMostEagerElements = 1024;

struct Node;

struct Value {
  std::string name;
  int type = 0;  // A TensorProto's; 0 if it is not known.
  std::optional<Shape> shape;
  Data data;                      // Set for a constant.
  std::optional<Values> numbers;  // A small constant has these, if they can be had.
  int64_t steps = 0;              // The nodes that `data` goes through.
  const Node* producer = nullptr;
  std::vector<const Node*> readers;  // Each once.
  bool is_output = false;            // It is an output of the graph, or a subgraph reads it.

  // The value's shape must be known.
  int64_t elements() const;
  int64_t rank() const { return std::ssize(shape.value()); }
  std::optional<double> scalar() const;
  // The result is empty for the types that Hone has no kernels for.
  std::optional<Element> element() const;
  // The one node that needs it, or null.
  const Node* only_reader() const {
    return readers.size() == 1 && !is_output ? readers[0] : nullptr;
  }
};

struct Node {
  const onnx::NodeProto* proto = nullptr;
  size_t place = 0;
  int opset = 0;
  std::string name;            // Its own, or else that of its first output.
  std::string op;              // It has its domain in front, unless that is the standard one.
  std::vector<Value*> inputs;  // It is null for one that is left out.
  std::vector<Value*> outputs;

  const Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  // Throws unless the node has it, and its shape is known.
  const Value& shaped(size_t index) const;
  const Value& output() const { return *outputs[0]; }

  const onnx::AttributeProto* attribute(const std::string& key) const;
  int64_t integer(const std::string& key, int64_t fallback) const;
  double real(const std::string& key, double fallback) const;
  std::string text(const std::string& key, const std::string& fallback) const;
  // Later opsets turned many lists from attributes into inputs. Throws if that input is not a
  // constant.
  std::optional<Shape> integers(const std::string& key, size_t index = SIZE_MAX) const;
};

// Opset 18 lets Pad and Resize list values for some axes only. `given` has `lists` of them in a
// row, which go to their places in `all`.
Values for_all_axes(const Node& node, const Value& given, const Shape& axes, Values all,
                    size_t lists);

// Multiplies the sizes from axis `first` on.
int64_t product(const Shape& shape, size_t first = 0);
// Saturates.
int64_t to_integer(double value);
// Gives an axis from 0 to `rank` - 1, where a negative `axis` counts from the end.
size_t axis_among(int64_t axis, int64_t rank);

}  // namespace hone::graph
