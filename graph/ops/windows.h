// The axes of the operators that slide a window over their input: convolutions and pools.
#pragma once

#include "graph/node.h"
#include "schema/ops/conv.h"

namespace hone::graph {

bool is_convolution(const Node& node);

// Gives the place of a convolution's weights among its inputs, or of a product's second factor.
size_t weights_place(const Node& node);

// These throw, with the reason, if the node does not describe one. Channels come first.
Axes window_axes(const Node& node, const Shape& input, const Shape& filter);
Conv convolution_of(const Node& node);

}  // namespace hone::graph
