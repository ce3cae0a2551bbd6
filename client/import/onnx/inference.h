// The types and shapes of a node's outputs.
//
// ONNX's library has a rule for each operator, but Debian's is older than many models and cannot
// follow sizes that a graph computes. So it gets one node at a time, in the older form, with the
// constants that have been folded so far. Its checker of whole models is never called.
#pragma once

#include "client/import/onnx/node.h"

namespace hone::graph {

// Throws, with the reason, if that cannot be done.
void infer_outputs(const Node& node);

}  // namespace hone::graph
