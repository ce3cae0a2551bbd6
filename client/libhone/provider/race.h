// Times a part's plan in turns with ONNX Runtime's own kernels, on made-up inputs.
#pragma once

#include "client/libhone/model_plan.h"
#include "client/libhone/provider/host_session.h"

namespace hone::provider {

struct RaceTimes {
  double hone_seconds = 0;
  double host_seconds = 0;
};

// The plan serves the shapes.
RaceTimes race(const DeployedPlan& plan, HostSession& host, const std::vector<Shape>& shapes);

}  // namespace hone::provider
