// Connects a plan with the record of what timing it has settled.
#pragma once

#include "graph/plan/plan.h"
#include "schema/job.h"
#include "schema/plan_record.h"

namespace hone::graph {

// Models whose usual plans have the same workloads share a key, whatever their order, weights and
// names.
std::string plan_key(const Plan& usual, const JobSettings& settings);

// Another front end spells a model with a few other steps. This gives the record that has kernels
// for most of the plan's products, or null if none has them for a half.
const PlanRecord* closest_record(const Plan& usual, const std::vector<PlanRecord>& records);

// Gives the record's kernel for the problem, if this release still generates that very code.
std::optional<Answer> planned_answer(const PlanRecord& record, const Problem& problem);

}  // namespace hone::graph
