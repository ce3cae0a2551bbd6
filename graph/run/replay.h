// How a plan runs on a GPU. Its steps are recorded once, on memory of its own. A run copies the
// inputs there, replays all steps as one, and copies the outputs back.
#pragma once

#include "graph/run/loaded_plan.h"
#include "kernels/runtime/recording.h"

namespace hone::graph {

// It is thread-safe, and records at its first run. Every run must bring the same plan, or a copy.
class Replay {
 public:
  struct Manner {
    void* stream = nullptr;
    bool waits = false;
    std::span<double> seconds;  // If it is not empty, it gets each step's time.
  };

  void run(const LoadedPlan& plan, std::span<const void* const> inputs,
           std::span<void* const> outputs, const Manner& manner);

 private:
  void record(const LoadedPlan& plan);

  std::mutex mutex_;
  std::vector<Memory> memory_;
  std::vector<void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<Addresses> addresses_;  // These go by the steps.
  std::unique_ptr<Recording> recording_;
};

}  // namespace hone::graph
