// Fits the workload of a convolution, a GEMM, a pool or a gather to where its operands lie and
// where its result is wanted. Only what no layout or pitch can describe is copied.
#pragma once

#include "graph/plan/destinations.h"

namespace hone::graph {

void add_kernel_step(Term term, PlanBuilder& builder, Destinations& destinations);

}  // namespace hone::graph
