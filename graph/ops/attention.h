// The node hone.Attention, which graph/fused/ makes. Its inputs have their heads first.
#pragma once

#include "graph/node.h"
#include "schema/ops/attention.h"

namespace hone::graph {

// Throws, with the reason, if its inputs do not fit.
Workload attention_of(const Node& node);

// Takes in a mask whose shape repeats to `frame`, that of the scores. The heads are the last of the
// frame's axes before the queries. The result is false if the workload has no such mask.
bool take_mask(Attention& attention, Mask kind, Shape shape, const Shape& frame);

}  // namespace hone::graph
