// The plans of a PlanRun on the runner's device. Their places come from a client, and so are
// checked here, before any kernel runs.
#pragma once

#include "kernels/runtime/backend.h"
#include "schema/plan_run.h"

namespace hone {

class PlacedPlans {
 public:
  using Built = std::pair<Program, Path>;

  // Packs the weights. `kernels` has one for each of the run's.
  PlacedPlans(PlanRun run, const std::vector<Built>& kernels, const Device& device,
              std::span<const std::byte> data);

  // These two fill the result as the run's purpose says.
  void copy_weights(std::byte* result) const;
  // Rejects an index that is out of range.
  void run_once(std::byte* result) const;
  // Gives the seconds of each step of each plan, turn after turn.
  std::vector<double> time() const;

 private:
  struct Step {
    const PlanRun::Step* given;
    const Executable* kernel;
    std::vector<Tensor> tensors;
    int64_t packed_bytes;
    std::vector<Memory> memory;
    Addresses addresses;
  };

  Step placed(PlanRun::Step& given, const Program& program) const;
  void pack(Step& step, const Program& program) const;
  Memory filled(int64_t source, int64_t bytes) const;
  void check_indices(const Step& step) const;
  void time_by_clock(const std::vector<Step>& plan, std::span<double> seconds) const;

  PlanRun run_;
  Device device_;
  std::span<const std::byte> data_;
  std::shared_ptr<void> stream_;
  std::vector<std::unique_ptr<Executable>> kernels_;
  std::vector<Memory> blocks_;
  std::vector<std::vector<Step>> plans_;
};

}  // namespace hone
