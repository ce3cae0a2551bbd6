// What every kernel is held to: the operator's definition, computed in float64. The steps that ONNX
// and MXNet take in float32 are taken so here, since integers must match theirs exactly. See
// docs/types.md.
#pragma once

#include "kernels/elements.h"

namespace hone {

// Outputs that lie `step` apart in their tensor.
struct OutputRun {
  int64_t first;
  int64_t step;
  std::span<const double> values;
};

// Hands each output, epilogue included, to `take` once, from several threads. `inputs` has the
// workload's other tensors. A float output is not rounded to its type. Nor is an 8-bit output that
// is reached through a residual or a smooth activation, where no standard fixes the last bit before
// the rounding.
void reference_output(const Workload& workload, const TensorViews& inputs,
                      const std::function<void(const OutputRun&)>& take);

// The output's range, or nothing if it has none. It reads no tensor but the other ranges.
TensorValues reference_range(const Workload& workload, const TensorViews& inputs);

// Both of those, for inputs that their types hold exactly.
TensorValues reference_results(const Workload& workload, const TensorValues& inputs);

double activate(Activation activation, double x);

}  // namespace hone
