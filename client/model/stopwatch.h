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
  // Without `given` inputs it makes some up, for the largest sizes, and its times are then means
  // over the model's ranges.
  Stopwatch(const graph::Lowered& model, const std::optional<GivenInputs>& given);
  // This one makes them up for these sizes.
  Stopwatch(const graph::Lowered& model, Shape sizes);

  const Shape& sizes() const { return sizes_; }
  // They are final after the first run.
  const Arrays& inputs() const { return inputs_; }
  const Arrays& run(const graph::LoadedPlan& plan);
  // Times the plans in turns for about `seconds`, while nothing else of Hone's has the cores.
  std::vector<PlanTimes> time(const std::vector<const graph::LoadedPlan*>& plans, double seconds);

 private:
  void run(const graph::LoadedPlan& plan, const Shape& sizes, std::span<double> seconds);
  using Samples = std::vector<std::vector<Values>>;  // They go by plan, run and step.

  std::vector<const void*> input_addresses() const;
  Samples sample_here(const std::vector<const graph::LoadedPlan*>& plans, double seconds);
  Samples sample_remotely(const std::vector<const graph::LoadedPlan*>& plans, double seconds);
  // Gives each step's mean time over the sizes that are timed.
  Values step_seconds(const graph::LoadedPlan& plan);

  const graph::Lowered& model_;
  Shape sizes_;
  std::vector<Shape> timed_sizes_;
  std::vector<Integers> untried_;
  Arrays inputs_;
  Arrays outputs_;
  Memory workspace_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace hone
