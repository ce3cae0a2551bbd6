// A whole model as libhone deploys it: one plan for its fixed sizes or its ranges, or else a plan
// for each of the shapes that it has met last.
#pragma once

#include <list>

#include "client/import/onnx/reader.h"
#include "client/libhone/model_plan.h"

namespace hone {

// These are the options of hone_model_load.
struct ModelRequest {
  Request request;
  InputSizes sizes;
  size_t most_plans = 4;
  bool grows_ranges = false;  // This is dim=auto, under which `sizes` are only the first plan's.
  bool maps_file = false;
};
ModelRequest parse_model_request(std::string_view options);

// Several threads may run it at once.
class DeployedModel {
 public:
  using Planned = std::shared_ptr<const DeployedPlan>;

  DeployedModel(std::shared_ptr<const Deployment> deployment, const Path& file,
                ModelRequest options);
  DeployedModel(const DeployedModel&) = delete;
  DeployedModel& operator=(const DeployedModel&) = delete;

  // The result is null past the last.
  const hone_tensor* tensor(hone_use use, size_t index) const;
  // This is the plan that it was loaded with. It is null if there is none until a run brings sizes.
  const Planned& first_plan() const { return first_; }
  // Under dim=auto it throws `not_found` for shapes that it leaves to the caller.
  Planned plan_for(const std::vector<Shape>& shapes) const;

  Shape output_shape(std::span<const DLTensor> inputs, size_t index) const;
  void run(std::span<const DLTensor> inputs, std::span<const DLTensor> outputs,
           const Runs& runs) const;

 private:
  Planned plan_of(std::shared_ptr<const graph::Lowered> model) const;
  Planned plan_with(const InputSizes& sizes) const;
  Planned ranged_plan(const std::vector<Shape>& shapes) const;
  void require_worth_a_plan(const std::vector<Shape>& shapes) const;
  std::vector<Shape> shapes_of(std::span<const DLTensor> inputs) const;
  Planned cached(const std::vector<Shape>& shapes) const;

  std::shared_ptr<const Deployment> deployment_;
  Path file_;
  ModelRequest options_;
  FileBytes bytes_;
  StatedPorts stated_;
  bool is_open_ = false;  // Its inputs may have other shapes than those of the first plan.
  Planned first_;
  // These two have the inputs, and then the outputs.
  std::array<std::vector<graph::Port>, 2> ports_;
  std::array<std::vector<hone_tensor>, 2> tensors_;

  // A plan is made only once, while the others go on running. This guards the next five too.
  mutable std::mutex planning_;
  mutable std::vector<InputSizes> refused_;
  mutable std::map<std::vector<Shape>, int> sightings_;
  mutable int fixed_plans_ = 0;
  mutable bool has_ranges_ = false;   // A plan that was added has had a range.
  mutable bool seems_fixed_ = false;  // None has, and the last try for one failed.
  mutable std::mutex mutex_;
  mutable std::list<Planned> plans_;  // The last to be used comes first.
};

}  // namespace hone
