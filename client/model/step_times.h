// A plan's time by step, beside the least that this machine's roofline allows.
#pragma once

#include "client/model/session.h"
#include "client/model/stopwatch.h"

namespace hone {

// Each limit of the roofline is the highest rate among two probes and the steps themselves.
std::vector<StepTime> step_times(ModelSession& session, const graph::LoadedPlan& plan,
                                 const PlanTimes& times);

}  // namespace hone
