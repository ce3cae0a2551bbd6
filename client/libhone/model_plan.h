// One plan of a whole model as libhone deploys it, for fixed sizes or for ranges.
#pragma once

#include <hone/hone.h>

#include "client/libhone/deployment.h"
#include "graph/run/loaded_plan.h"

namespace hone {

// A model runs on these threads, or else in this stream of its GPU without being waited for.
struct Runs {
  const hone_threads* threads = nullptr;
  std::optional<void*> stream;
};

// Several threads may run it at once.
class DeployedPlan {
 public:
  DeployedPlan(const Deployment& deployment, const Request& request,
               std::shared_ptr<const graph::Lowered> model);

  const graph::Lowered& model() const { return *plan_.plan().model; }
  Device device() const { return plan_.device(); }
  const std::vector<graph::PlanStep>& steps() const { return plan_.plan().steps; }
  const Answer& answer_for(const graph::PlanStep& step) const {
    return plan_.kernels().at(step.text)->answer;
  }
  // Tells whether it takes inputs of these shapes.
  bool serves(const std::vector<Shape>& shapes) const;

  // `sizes` has one within each of the model's ranges.
  void run(const Shape& sizes, std::span<const DLTensor> inputs, std::span<const DLTensor> outputs,
           const Runs& runs) const;
  // Does the same on tensors that the caller knows to be right.
  void run_unchecked(const Shape& sizes, std::span<const void* const> inputs,
                     std::span<void* const> outputs, const hone_threads* threads) const;

 private:
  graph::LoadedPlan plan_;
  mutable std::mutex mutex_;
  mutable std::vector<Memory> idle_workspaces_;
};

// The results point into the ports.
std::vector<hone_tensor> described_ports(const std::vector<graph::Port>& ports,
                                         const Device& device);

}  // namespace hone
