// The activations. NaN passes through each, as it does in the reference.
#pragma once

#include "kernels/cpu/device/elementary.h"

namespace {

enum Activation {
  kNone,
  kRelu,
  kRelu6,
  kHardswish,
  kSigmoid,
  kSilu,
  kGelu
};  // As in schema/workload.h.
static_assert(ACTIVATION <= kGelu);

template <class V>
HONE_INLINE V activate_smoothly(V x) {
  if constexpr (ACTIVATION == kGelu) {
    return each([](Vec own, Vec share) HONE_INLINED { return own * share; }, x, normal_below(x));
  } else {
    return each([](Vec own, Vec inverse)
                    HONE_INLINED { return (ACTIVATION == kSilu ? own : splat(1.0F)) / inverse; },
                x, inverse_sigmoid(x));
  }
}

// `six` is where relu6 clamps, in the units of `x`. The others take real values.
HONE_INLINE Vec activate(Vec x, float six = 6) {
  if constexpr (ACTIVATION == kRelu) return at_least(x, 0);
  if constexpr (ACTIVATION == kRelu6) return at_most(at_least(x, 0), six);
  if constexpr (ACTIVATION == kHardswish) return x * (at_most(at_least(x + 3, 0), 6) * (1.0F / 6));
  if constexpr (ACTIVATION >= kSigmoid) return activate_smoothly(x);
  return x;
}

HONE_INLINE Ints activate(Ints x) {
  if constexpr (ACTIVATION != kNone) x = x < 0 ? Ints{} : x;
  if constexpr (ACTIVATION == kRelu6) x = x > 6 ? Ints{} + 6 : x;
  return x;
}

}  // namespace
