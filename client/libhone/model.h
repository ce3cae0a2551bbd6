// A whole model as libhone deploys it.
#pragma once

#include <hone/hone.h>

#include "client/libhone/deployment.h"
#include "graph/run/loaded_plan.h"

namespace hone {

// Several threads may run it at once.
class DeployedModel {
 public:
  DeployedModel(const Deployment& deployment, const Path& file, std::string_view options);
  DeployedModel(const DeployedModel&) = delete;
  DeployedModel& operator=(const DeployedModel&) = delete;

  // The result is null past the last.
  const hone_tensor* tensor(hone_use use, size_t index) const;
  // There is one for each step.
  std::vector<const Answer*> answers() const;

  void run(std::span<const DLTensor> inputs, std::span<const DLTensor> outputs,
           const hone_threads* threads) const;

 private:
  graph::LoadedPlan plan_;
  std::vector<hone_tensor> inputs_;
  std::vector<hone_tensor> outputs_;
  mutable std::mutex mutex_;
  mutable std::vector<Memory> idle_workspaces_;
};

}  // namespace hone
