// The values and nodes of a model's graph. Operators have the names and the meanings of ONNX's.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/types.h"

namespace hone::graph {

// Sizes that depend on the input are known only if they are computed from constants this small.
constexpr int64_t kMostEagerElements = 1024;

struct Node;

// A tensor that a model holds.
struct StoredTensor {
  Type type = Type::unknown;
  Shape shape;
  Data data;
};

struct Value {
  std::string name;
  Type type = Type::unknown;
  std::optional<Shape> shape;
  Data data;                      // Set for a constant.
  std::optional<Values> numbers;  // A small constant has these, if they can be had.
  int64_t steps = 0;              // The nodes that `data` goes through.
  const Node* producer = nullptr;
  std::vector<const Node*> readers;  // Each once.
  bool is_output = false;            // It is an output of the graph, or a subgraph reads it.
  std::string refusal;               // If not empty, this is why its node cannot compute it.

  // The value's shape must be known.
  int64_t elements() const;
  int64_t rank() const { return std::ssize(shape.value()); }
  std::optional<double> scalar() const;
  // The result is empty for the types that Hone has no kernels for.
  std::optional<Element> element() const { return element_of(type); }
  // The one node that needs it, or null.
  const Node* only_reader() const {
    return readers.size() == 1 && !is_output ? readers[0] : nullptr;
  }
};

// A single number is a list of one.
struct Attribute {
  Shape integers;
  Values reals;
  std::vector<std::string> texts;
  std::optional<StoredTensor> tensor;
};

struct Node {
  size_t place = 0;
  int opset = 0;
  std::string name;  // Its own, or else that of its first output.
  std::string op;    // It has its domain in front, unless that is the standard one.
  std::map<std::string, Attribute> attributes;
  bool has_subgraph = false;
  std::string refusal;         // If not empty, this is why a fused operator could not be spelt out.
  std::vector<Value*> inputs;  // It is null for one that is left out.
  std::vector<Value*> outputs;

  const Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  // Throws unless the node has it, and its shape is known.
  const Value& shaped(size_t index) const;
  const Value& output() const { return *outputs[0]; }

  const Attribute* attribute(const std::string& key) const;
  int64_t integer(const std::string& key, int64_t fallback) const;
  double real(const std::string& key, double fallback) const;
  std::string text(const std::string& key, const std::string& fallback) const;
  // Later opsets turned many lists from attributes into inputs. These throw if that input is not a
  // constant.
  std::optional<Values> reals(const std::string& key, size_t index = SIZE_MAX) const;
  std::optional<Shape> integers(const std::string& key, size_t index = SIZE_MAX) const;
};

// Opset 18 lets Pad and Resize list values for some axes only. `given` has `lists` of them in a
// row, which go to their places in `all`.
Values for_all_axes(const Node& node, const Values& given, const Shape& axes, Values all,
                    size_t lists);

// Gives an integer that sums and differences of a few cannot overflow.
int64_t moderate_integer(double value);

}  // namespace hone::graph
