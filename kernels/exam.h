// Inputs for a workload, and the judgement of a kernel's results for them. It knows nothing of
// devices, so every back end is held to the same bounds.
#pragma once

#include "kernels/elements.h"
#include "schema/trial.h"

namespace hone {

class Exam {
 public:
  virtual ~Exam() = default;

  // A custom kernel's results have a first value too.
  virtual const TensorBytes& inputs() const = 0;

  // `ok` with the error, or `wrong_result` with the fault. A float output that is all numbers fails
  // with its error set.
  virtual Outcome judge(const TensorBytes& results, double max_error) const = 0;
};

}  // namespace hone
