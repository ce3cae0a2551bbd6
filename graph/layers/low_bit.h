// Layers of floats whose weights stay in 4 or 8 bits: MatMulNBits, a product whose weights come
// from a DequantizeLinear with blocks, and DynamicQuantizeLinear with the MatMulInteger and the
// scaling after it.
#pragma once

#include "graph/layers/draft.h"

namespace hone::graph {

// The result is empty if the node is the heart of none. It throws for a MatMulNBits that does not
// fit.
std::optional<Draft> low_bit_draft(const Node& node);

}  // namespace hone::graph
