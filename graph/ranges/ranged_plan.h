// Makes one plan for a model's ranges, out of its plans at the samples.
#pragma once

#include "graph/plan/plan.h"

namespace hone::graph {

// There is a plan for each sample of the first one's model. Rejects plans that differ in more than
// formulas can say, and names the node.
Plan plan_for_ranges(std::vector<Plan> plans);

}  // namespace hone::graph
