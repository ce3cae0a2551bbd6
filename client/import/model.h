// A model as the layers that Hone can tune. See docs/importing.md.
#pragma once

#include "client/import/onnx/reader.h"
#include "graph/layers/layers.h"

namespace hone {

struct ModelOptions : InputSizes {
  std::optional<Layout> layout;
  std::optional<DataType> dtype;
  bool is_for_gpu = false;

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
