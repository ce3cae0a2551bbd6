// The operators that slide a window over their input: convolutions and pools.
//
// Their shapes are worked out here and not by ONNX's library. A layer needs its pads in any case,
// and later opsets have changed the rules for pools.
#pragma once

#include "client/import/onnx/node.h"
#include "schema/ops/conv.h"

namespace hone::graph {

bool is_convolution(const Node& node);
bool has_window(const Node& node);

// Gives the place of a convolution's weights among its inputs, or of a product's second factor.
size_t weights_place(const Node& node);

// Channels first. Throws, with the reason, if the node does not describe one.
Conv convolution_of(const Node& node);

void infer_window_outputs(const Node& node);

}  // namespace hone::graph
