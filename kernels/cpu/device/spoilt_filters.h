// A filter with a weight that is not finite makes its whole output channel NaN. Left to the sums,
// the result would depend on whether a family skips the padding or multiplies it by zero.
#pragma once

#include "kernels/cpu/device/convolution.h"
#include "kernels/cpu/device/magnitudes.h"

namespace {

template <Index Count>
HONE_INLINE bool are_finite(const Given* weights) {
  return lanes_set(largest_in_run<kWeightType, Count>(weights) >= kInfinityBits) == 0;
}

HONE_INLINE bool any_filter_is_spoilt(const Given* weights) {
  return !are_finite<OUT_CHANNELS * kGroupIn * kTaps>(weights);
}

HONE_INLINE bool filter_is_spoilt(const Given* weights, Index channel) {
  if constexpr (!kTransposed)
    return !are_finite<kGroupIn * kTaps>(weights + channel * kGroupIn * kTaps);
  weights += (channel / kGroupOut * kGroupIn * kGroupOut + channel % kGroupOut) * kTaps;
  for (Index c = 0; c < kGroupIn; ++c) {
    if (!are_finite<kTaps>(weights + c * kGroupOut * kTaps)) return true;
  }
  return false;
}

HONE_INLINE void note_spoilt_filters(const Given* weights, Parameters& parameters) {
  parameters.any_spoilt = any_filter_is_spoilt(weights);
  for (Index channel = 0; parameters.any_spoilt && channel < OUT_CHANNELS; ++channel)
    parameters.is_spoilt[channel] = filter_is_spoilt(weights, channel);
}

// `weights` is null if they were packed beforehand.
HONE_INLINE void spoil_channels(const Given* weights, const Parameters& parameters,
                                Result* results) {
  if (weights == nullptr ? !parameters.any_spoilt : !any_filter_is_spoilt(weights)) return;
  for (Index channel = 0; channel < OUT_CHANNELS; ++channel) {
    if (weights == nullptr ? !parameters.is_spoilt[channel] : !filter_is_spoilt(weights, channel))
      continue;
    for (Index pixel = 0; pixel < IMAGES * OUT_PIXELS; ++pixel) {
      const Index at =
          CHANNELS_FIRST != 0
              ? (pixel / OUT_PIXELS * OUT_CHANNELS + channel) * OUT_PIXELS + pixel % OUT_PIXELS
              : pixel * OUT_PITCH + channel;
      store_as<kResultType>(results + at, splat(__builtin_nanf("")), 1);
    }
  }
}

}  // namespace
