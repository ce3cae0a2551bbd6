// What happens to a finished sum on its way to the output: bias, residual, activation.
#pragma once

#include "kernels/cpu/device/vector.h"

namespace {

enum Activation { kNone, kRelu, kRelu6 };  // As in schema/workload.h.
static_assert(ACTIVATION <= kRelu6);

// A channels-first output gets its residual and activation while it is transposed into place, so
// the main loop, which always works channels last, adds only the bias.
constexpr bool kLoopFinishes = CHANNELS_FIRST == 0;

// Where a kernel's results go. `residual` is laid out like `values`. `bias` has a value for each
// channel and can be read a vector past its end. Those that the workload lacks are null.
struct Output {
  float* values;
  const float* bias;
  const float* residual;
};

// NaN passes through, as it does in the reference.
HONE_INLINE Vec add_and_activate(Vec sum, const float* residual, Index at, Index lanes) {
  if constexpr (HAS_RESIDUAL != 0) sum += load(residual + at, lanes);
  if constexpr (ACTIVATION == kRelu || ACTIVATION == kRelu6) sum = Vec{} > sum ? Vec{} : sum;
  if constexpr (ACTIVATION == kRelu6) sum = splat(6) < sum ? splat(6) : sum;
  return sum;
}

// The final value of the `lanes` outputs at offset `at`, of which the first is in `channel`.
HONE_INLINE Vec finish(Vec sum, const Output& output, Index at, Index channel, Index lanes) {
  if constexpr (HAS_BIAS != 0) sum += load(output.bias + channel);
  return kLoopFinishes ? add_and_activate(sum, output.residual, at, lanes) : sum;
}

}  // namespace
