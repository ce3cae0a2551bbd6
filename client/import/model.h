// A model as the layers that Hone can tune. See docs/importing.md.
#pragma once

#include "client/import/onnx/reader.h"
#include "graph/layers/layers.h"

namespace hone {

struct ModelOptions {
  std::map<std::string, int64_t> sizes;  // The key is the size's name.
  std::map<std::string, Shape> input_shapes;
  std::optional<Layout> layout;
  std::optional<DataType> dtype;
  SizeRanges ranges;
  std::map<std::string, std::string> sums;
  bool is_for_gpu = false;

  InputSizes input_sizes() const { return {sizes, input_shapes, ranges, sums}; }
  bool operator==(const ModelOptions&) const = default;
};

struct Model : Layers {
  std::string name;
  std::vector<std::string> notes;
  std::shared_ptr<const graph::Graph> graph;  // The operands' data lives in this.
};

// It goes by the file's name, or else by its first bytes.
bool is_model(const Path& file);

// Errors name `file`, beside which its external tensors are.
Model import_model(std::string_view bytes, const Path& file, const ModelOptions& options);

}  // namespace hone
