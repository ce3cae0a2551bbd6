// Adds attention to a plan. It reads its operands where the projections have left them, with their
// heads side by side, and writes where the next product wants its input.
#pragma once

#include "graph/plan/destinations.h"

namespace hone::graph {

void add_attention_step(Term term, PlanBuilder& builder, Destinations& destinations);

}  // namespace hone::graph
