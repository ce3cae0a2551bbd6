// The nodes at the heart of a layer: convolutions and matrix products, in float and in integer
// forms.
#pragma once

#include "graph/layers/draft.h"

namespace hone::graph {

bool is_product(const Node& node);

// Drafts that node alone, with the DequantizeLinear nodes that feed it. Throws, with the reason, if
// Hone has no workload for it. The layer will have `given_dtype`, if that is set, in place of its
// own.
Draft draft_of(const Node& node, std::optional<DataType> given_dtype, bool may_overflow);

// Tells whether the scale and the zero point of a QuantizeLinear or DequantizeLinear node are
// constants.
bool has_constant_parameters(const Node& node);

// The 8-bit value behind one that a DequantizeLinear node makes with a single, constant scale and
// zero point, or null.
const Value* quantised_source(const Value& value);

}  // namespace hone::graph
