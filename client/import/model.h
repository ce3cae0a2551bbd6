// A model as the layers that Hone can tune. See docs/importing.md.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/files.h"
#include "schema/elements.h"

namespace hone {

constexpr size_t kMaxModelBytes = INT32_MAX;  // As much as a Protocol Buffers message holds.

struct ModelOptions {
  std::map<std::string, int64_t> sizes;  // The key is the size's name.
  std::map<std::string, Shape> input_shapes;
  std::optional<Layout> layout;
  std::optional<DataType> dtype;

  bool operator==(const ModelOptions&) const = default;
};

// This is where one of a workload's tensors comes from or goes.
struct Operand {
  std::string value;  // Its name in the graph; empty for a constant that folding has made.
  // Set for a constant. It is valid while its Model is, and throws if the numbers cannot be had.
  std::function<Values()> data;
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

struct Model {
  std::string name;
  std::vector<ModelLayer> layers;    // In an order in which they can run.
  std::vector<UntunedNode> untuned;  // These do hold products, or may.
  // This is how many nodes of each other operator no layer covers.
  std::map<std::string, int64_t> others;
  std::vector<std::string> notes;
  std::shared_ptr<const void> graph;  // The operands' data lives in this.
};

// It goes by the file's name, or else by its first bytes.
bool is_model(const Path& file);

// Errors name `file`, beside which its external tensors are.
Model import_model(std::string_view bytes, const Path& file, const ModelOptions& options);

}  // namespace hone
