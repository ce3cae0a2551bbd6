// A whole model as libhone deploys it: one plan for its fixed sizes or its ranges, or else a plan
// for each of the shapes that it has met last.
#pragma once

#include <list>

#include "client/import/onnx/reader.h"
#include "client/libhone/model_plan.h"

namespace hone {

// Several threads may run it at once.
class DeployedModel {
 public:
  DeployedModel(std::shared_ptr<const Deployment> deployment, const Path& file,
                std::string_view options);
  DeployedModel(const DeployedModel&) = delete;
  DeployedModel& operator=(const DeployedModel&) = delete;

  // The result is null past the last.
  const hone_tensor* tensor(hone_use use, size_t index) const;
  // There is one for each step of the plan that it was loaded with.
  std::vector<const Answer*> answers() const;

  Shape output_shape(std::span<const DLTensor> inputs, size_t index) const;
  void run(std::span<const DLTensor> inputs, std::span<const DLTensor> outputs,
           const hone_threads* threads) const;

 private:
  using Planned = std::shared_ptr<const DeployedPlan>;

  void parse(std::string_view options);
  Planned plan_with(const InputSizes& sizes) const;
  std::vector<Shape> shapes_of(std::span<const DLTensor> inputs) const;
  Planned plan_for(const std::vector<Shape>& shapes) const;
  Planned cached(const std::vector<Shape>& shapes) const;

  std::shared_ptr<const Deployment> deployment_;
  Path file_;
  std::shared_ptr<const std::string> bytes_;
  Request request_;
  InputSizes sizes_;
  size_t most_plans_ = 4;
  StatedPorts stated_;
  bool is_open_ = false;  // Its inputs may have other shapes than those of the first plan.
  Planned first_;         // It is null if there is none until a run brings its sizes.
  std::array<std::vector<graph::Port>, 2> ports_;
  std::array<std::vector<hone_tensor>, 2>
      tensors_;  // These two have the inputs, and then the outputs.

  mutable std::mutex planning_;  // A plan is made only once, while the others go on running.
  mutable std::mutex mutex_;
  mutable std::list<std::pair<std::vector<Shape>, Planned>>
      plans_;  // The last to be used comes first.
};

}  // namespace hone
