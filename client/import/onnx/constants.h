// Computes what a graph derives from constants alone: sizes, and weights that it reshapes or
// rescales.
#pragma once

#include "base/files.h"
#include "client/import/onnx/node.h"

namespace hone::graph {

// Sets the output of a Constant node.
void read_constant(const Node& node, const Path& folder);

// Makes the node's outputs constants if its inputs are. Their shapes have been inferred.
void fold_constants(const Node& node);

Data mapped(Data data, std::function<double(double)> function);

// `data` repeated to fill `wanted`, as NumPy would. Throws if it does not fit.
Data broadcast(const Data& data, const Shape& shape, const Shape& wanted);

}  // namespace hone::graph
