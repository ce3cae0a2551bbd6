// Inputs for a workload, and the judgement of a kernel's results for them. It knows nothing of any
// one device, so every back end is held to the same bounds.
#pragma once

#include "kernels/runtime/tensors.h"

namespace hone {

class Reference {
 public:
  virtual ~Reference() = default;

  // As Tensors::fill. A custom kernel's results have a first value too.
  virtual void fill(Tensors& tensors, Placement placement) const = 0;
  // One of the tensors that are only read, if it no longer holds what it was filled with.
  virtual std::optional<Role> changed_input(const Tensors& tensors) const = 0;

  // `ok` with the error, or `wrong_result` with the fault. A float output that is all numbers fails
  // with its error set.
  virtual Outcome judge_results(const Tensors& tensors, double max_error) const = 0;
};

}  // namespace hone
