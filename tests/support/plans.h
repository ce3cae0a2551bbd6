// Whole models, planned and run in this process under default kernels.
#pragma once

#include "graph/run/loaded_plan.h"
#include "tests/support/models.h"

namespace hone::test {

std::shared_ptr<const graph::Lowered> lowered(const std::string& graph, Initializers held = {},
                                              int opset = 17);
graph::LoadedPlan loaded(const std::shared_ptr<const graph::Plan>& plan, int threads = 1);

// Gives the error against the plain graph, on seeded inputs.
double error_of(const graph::LoadedPlan& plan);
std::vector<Values> outputs_of(const graph::LoadedPlan& plan, const std::vector<Values>& inputs);

}  // namespace hone::test
