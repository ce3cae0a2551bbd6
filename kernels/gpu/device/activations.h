// The activations of an epilogue. NaN passes through them.
#pragma once

#include "kernels/gpu/device/platform.h"

// As in schema/workload.h.
enum { kNone, kRelu, kRelu6, kHardswish, kSigmoid, kSilu, kGelu };

INLINE float between(float value, float low, float high) {
  return value < low ? low : value > high ? high : value;
}

INLINE float activate(float x, float six) {
  switch (ACTIVATION) {
    case kRelu: return x < 0 ? 0 : x;
    case kRelu6: return between(x, 0, six);
    case kHardswish: return x * (between(x + 3, 0, 6) * (1.0F / 6));
    case kSigmoid: return 1 / (1 + MATHS(exp)(-x));
    case kSilu: return x / (1 + MATHS(exp)(-x));
    case kGelu: return 0.5F * x * (1 + MATHS(erf)(x * 0.70710678F));
    default: return x;
  }
}
