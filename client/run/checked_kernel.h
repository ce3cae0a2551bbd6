// A kernel built here and verified against the reference before a user's data or library gets it.
// That covers what no worker has checked: a default, a --set, a stale best, another compiler.
#pragma once

#include "kernels/compile/compile_cache.h"
#include "kernels/runtime/tensors.h"
#include "schema/job.h"

namespace hone {

class CheckedKernel {
 public:
  // Throws, with the reason, unless the answer's kernel passes within `max_error`.
  CheckedKernel(const Answer& answer, double max_error, CompileCache& cache);

  // Does the same, but a compatible or nearest match that fails gives way to the default, and
  // `answer` then says so.
  static CheckedKernel or_default(Answer& answer, const JobSettings& settings, CompileCache& cache);

  // There is a size for each of the workload's ranges.
  TensorBytes run(const TensorBytes& inputs, const Shape& sizes = {}) const;

 private:
  Program program_;
  Device device_;
  Library library_;
};

}  // namespace hone
