// What every kernel is held to: the operator's definition, computed in float64. The steps that ONNX
// and MXNet take in float32 are taken so here, since integers must match theirs exactly. See
// docs/types.md.
#pragma once

#include "kernels/elements.h"

namespace hone {

// The output, epilogue included, and its range if it has one. `inputs` has the workload's other
// tensors. A float output is not rounded to its type. Nor is an 8-bit output that is reached
// through a residual or a smooth activation, where no standard fixes the last bit before the
// rounding.
TensorValues reference_results(const Workload& workload, const TensorValues& inputs);

double activate(Activation activation, double x);

}  // namespace hone
