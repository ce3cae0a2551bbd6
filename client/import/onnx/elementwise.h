// The operators that work on one element at a time.
#pragma once

#include <span>

#include "client/import/onnx/node.h"

namespace hone::graph {

// Takes an element of each of a node's inputs, with NaN for one that is left out.
using Elementwise = std::function<double(std::span<const double>)>;

// The result is null for any other operator. The results are not rounded to the output's type.
Elementwise elementwise(const Node& node);

}  // namespace hone::graph
