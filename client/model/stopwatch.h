// Runs and times plans of one model on one set of inputs. Each step is timed where it stands, so
// the caches hold what they do in a real run.
#pragma once

#include "client/model/arrays.h"
#include "graph/run/loaded_plan.h"

namespace hone {

struct PlanTimes {
  double total_us = 0;
  std::vector<double> steps_us;
};

class Stopwatch {
 public:
  // Without `given` inputs it makes some up.
  Stopwatch(const graph::Lowered& model, std::optional<Arrays> given);

  // They are final after the first run.
  const Arrays& inputs() const { return inputs_; }
  const Arrays& run(const graph::LoadedPlan& plan);
  // Times the plans in turns for about `seconds`, while nothing else of Hone's has the cores.
  std::vector<PlanTimes> time(const std::vector<const graph::LoadedPlan*>& plans, double seconds);

 private:
  void run(const graph::LoadedPlan& plan, std::span<double> seconds);

  const graph::Lowered& model_;
  std::vector<Integers> untried_;
  Arrays inputs_;
  Arrays outputs_;
  Memory workspace_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace hone
