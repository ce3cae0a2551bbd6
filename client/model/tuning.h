// Tunes a whole model in three stages: its layouts and fusions, by timing whole plans; the layers
// that the database lacks, as a job of the coordinator; and close choices, in a race inside the
// model. The coordinator stores what that settles.
#pragma once

#include "client/model/session.h"
#include "client/model/stopwatch.h"

namespace hone {

struct TunedModel {
  graph::LoadedPlan plan;
  PlanRecord record;
};

TunedModel tune_model(ModelSession& session, Stopwatch& stopwatch, double seconds);

// Times the plan in turns with the usual one under default kernels, and describes it.
PlanRecord measured_record(ModelSession& session, Stopwatch& stopwatch,
                           const graph::LoadedPlan& plan);

}  // namespace hone
