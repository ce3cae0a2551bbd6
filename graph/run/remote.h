// Has a worker do what a LoadedPlan does on this machine. Each call sends it the weights anew.
#pragma once

#include "graph/run/loaded_plan.h"

namespace hone::graph {

PlanRun::Kernel described(const Answer& answer, double max_error);

void run_remotely(const LoadedPlan& plan, std::span<const int64_t> sizes,
                  std::span<const void* const> inputs, std::span<void* const> outputs);

struct RemoteTimes {
  std::vector<std::vector<Values>> seconds;  // They go by plan, turn and step.
  bool was_throttled = false;
};
// The plans are of one model, and are timed in turns for about `seconds`.
RemoteTimes time_remotely(const std::vector<const LoadedPlan*>& plans,
                          std::span<const int64_t> sizes, std::span<const void* const> inputs,
                          double seconds);

void fetch_packed_weights(LoadedPlan& plan);

}  // namespace hone::graph
