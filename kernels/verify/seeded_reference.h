// The reference of a built-in workload: seeded inputs, and a float64 reference. See
// docs/measurement.md.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/verify/expected.h"
#include "kernels/verify/pattern.h"
#include "kernels/verify/referee.h"
#include "kernels/verify/reference.h"
#include "schema/ops/operator.h"

namespace hone {

// Fills outputs, scratch and guard zones. It is a NaN, so it also spoils any sum that reads it.
constexpr uint32_t kPoison = 0x7fd5a5a5;
// Tells whether these bytes, which lay at `offset` of a poisoned buffer, are as they were.
bool is_poison(std::span<const std::byte> bytes, int64_t offset);

// `outcome`, unless it is ok with an error over `max_error`: then `wrong_result`, with the error
// kept.
Outcome held_to_bound(const Outcome& outcome, double max_error);

// The least `max_error` that passes a kernel whose float32 sums have this error. It can be more,
// since the output is rounded and each element has a bound too.
double bound_needed(const Workload& workload, double error);

class SeededReference : public Reference {
 public:
  // `set` is one of the operator's sets of test values. `file` is for the Expected result, which is
  // not computed again if it is there. A `referee` must outlive this, and be on the tensors'
  // device.
  explicit SeededReference(const Workload& workload, int set = 0, int file = -1,
                           const Referee* referee = nullptr);

  // Gives a copy of all the inputs.
  TensorBytes inputs() const;
  const Pattern& input(Role role) const { return inputs_.at(role); }
  Outcome judge(const TensorViews& results, double max_error) const;

  void fill(Tensors& tensors, Placement placement) const override;
  std::optional<Role> changed_input(const Tensors& tensors) const override;
  Outcome judge_results(const Tensors& tensors, double max_error) const override;

 private:
  Bounds bounds() const;
  double error_of(const Gaps& gaps) const;
  double bound_for_elements(const Gaps& gaps) const;
  Outcome judge_within_bounds(const View& output, double max_error) const;
  Outcome judge_within_slack(const View& output) const;
  double expected_at(int64_t index) const;

  Workload workload_;
  const Referee* referee_;
  std::map<Role, Pattern> inputs_;
  Expected expected_;
  Values slack_;  // It is empty unless the operator bounds each output.
  TensorValues range_;
  // The referee has the inputs and the expected output, which is of this type.
  std::map<Role, Memory> kept_;
  int kept_type_ = 0;
};

}  // namespace hone
