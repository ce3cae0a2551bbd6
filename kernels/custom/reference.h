// The reference of a custom kernel: its own arguments, and its own reference.
#pragma once

#include "kernels/custom/coverage.h"
#include "kernels/verify/reference.h"
#include "schema/custom/definition.h"

namespace hone::custom {

class CustomReference : public Reference {
 public:
  explicit CustomReference(const Workload& workload);

  // Tells whether it cannot judge before it has the results of the trusted config.
  bool awaits_trusted() const { return awaits_trusted_; }
  // Takes its results from inputs() and from inverted_inputs(). Throws if they could prove nothing.
  void trust(TensorBytes results, const TensorBytes& results_from_inverted);

  // Tells whether a WriteOnly array has a reference, so that a kernel must also pass
  // judge_coverage.
  bool checks_coverage() const;
  // The inputs, with a second start for each such array.
  TensorBytes inverted_inputs() const;
  // Holds a kernel to writing all that the reference does, and to the same values from either
  // start. `results` have passed `judge`.
  Outcome judge_coverage(const TensorBytes& results, TensorBytes results_from_inverted,
                         double max_error) const;

  const TensorBytes& inputs() const { return inputs_; }
  Outcome judge(const TensorBytes& results, double max_error) const;

  void fill(Tensors& tensors, Placement placement) const override {
    tensors.fill(inputs_, placement);
  }
  std::optional<Role> changed_input(const Tensors& tensors) const override;
  Outcome judge_results(const Tensors& tensors, double max_error) const override {
    return judge(tensors.results(), max_error);
  }

 private:
  Workload workload_;
  const Definition& definition_;
  bool awaits_trusted_;
  TensorBytes inputs_;
  TensorBytes expected_;
  std::map<Role, Mask> left_by_trusted_;
};

}  // namespace hone::custom
