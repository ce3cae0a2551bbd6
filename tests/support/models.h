// ONNX models that tests make up.
#pragma once

#include <map>
#include <string>

#include "client/import/model.h"

namespace hone::test {

struct Initializer {
  Shape shape;
  Values
      values;  // Empty for seeded ones: floats in [0.5, 1.5), or integers over their whole range.
  Element element = Element::f32;
  std::string file;  // Names an external one, which is not written.
};
using Initializers = std::map<std::string, Initializer>;

// The bytes of a model whose graph is given in ONNX's text syntax. It fills in the seeded values.
std::string onnx_model(const std::string& graph, Initializers& initializers, int opset = 13);

// Runs the layer under its default kernel. `inputs` has the values that are not constants, by name.
Values run_layer(const ModelLayer& layer, const std::map<std::string, Values>& inputs);

}  // namespace hone::test
