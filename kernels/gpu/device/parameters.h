// The bias, scales, zero points and ranges, in the form that `run` wants them. See docs/types.md.
// They are words at PARAMETERS_AT of the packed buffer: the scalars, then three arrays over the
// channels.
#pragma once

#include "kernels/gpu/device/convolution.h"

// Scales are in steps of the result. For minmax, a step is what one of an int8 stands for.
enum {
  kInputZero,
  kAnyWeightZero,
  kResultZero,
  kResultScale,
  kResidualZero,
  kResidualScale,
  kSix,
  kWeightStep,
  kBiasStep,
  kLargestBias,
  kBiases = 16
};
#define SCALES_AT (kBiases + OUT_CHANNELS)
#define WEIGHT_ZEROS_AT (kBiases + 2 * OUT_CHANNELS)

INLINE Word parameter(GLOBAL const Word* packed, Index at) {
  return READ(packed + PARAMETERS_AT + at);
}
INLINE float real_parameter(GLOBAL const Word* packed, Index at) {
  return float_of(parameter(packed, at));
}

INLINE float step_of_range(GLOBAL const float* low, GLOBAL const float* high) {
  const float below = float_of(bits_of(READ(low)) & 0x7fffffff);
  const float above = float_of(bits_of(READ(high)) & 0x7fffffff);
  return quotient(below > above ? below : above, 127);
}

// A thread for each channel. What the workload lacks is null.
KERNEL(ITEM_THREADS)
pack_parameters(GLOBAL Word* packed, GLOBAL const Unit* bias, GLOBAL const float* x_scale,
                GLOBAL const Unit* x_zero_point, GLOBAL const float* w_scale,
                GLOBAL const Unit* w_zero_point, GLOBAL const float* y_scale,
                GLOBAL const Result* y_zero_point, GLOBAL const float* add_scale,
                GLOBAL const Result* add_zero_point, GLOBAL const float* min_weight,
                GLOBAL const float* max_weight, GLOBAL const float* min_bias,
                GLOBAL const float* max_bias) {
  const Index channel = item_number();
  if (channel >= OUT_CHANNELS) return;
  GLOBAL Word* to = packed + PARAMETERS_AT;
  const Index own = QUANT == kPerChannel ? channel : 0;
  const bool scaled_result = HAS_SCALES && REQUANTISES;
  const float result_scale = scaled_result ? *y_scale : 1;
  if (HAS_BIAS && FLOAT_SUMS) to[kBiases + channel] = bits_of(real_of(INPUT_TYPE, bias[channel]));
  if (HAS_BIAS && !FLOAT_SUMS)
    to[kBiases + channel] =
        QUANT == kMinMax ? (Word)whole_of(S8, bias[channel]) : ((GLOBAL const Word*)bias)[channel];
  if (HAS_SCALES)
    to[SCALES_AT + channel] = bits_of(quotient(*x_scale * w_scale[own], result_scale));
  if (HAS_ZERO_POINTS) to[WEIGHT_ZEROS_AT + channel] = whole_of(WEIGHT_TYPE, w_zero_point[own]);
  if (channel > 0) return;

  Word any_weight_zero = 0;
  for (Index i = 0; HAS_ZERO_POINTS && i < (QUANT == kPerChannel ? OUT_CHANNELS : 1); ++i)
    any_weight_zero |= w_zero_point[i];
  to[kAnyWeightZero] = any_weight_zero;
  to[kInputZero] = HAS_ZERO_POINTS ? whole_of(INPUT_TYPE, *x_zero_point) : 0;
  to[kResultZero] = bits_of(scaled_result ? real_of(RESULT_TYPE, *y_zero_point) : 0);
  to[kResultScale] = bits_of(result_scale);
  to[kResidualZero] =
      bits_of(scaled_result && HAS_RESIDUAL ? real_of(RESULT_TYPE, *add_zero_point) : 0);
  to[kResidualScale] =
      bits_of(scaled_result && HAS_RESIDUAL ? quotient(*add_scale, result_scale) : 1);
  to[kSix] = bits_of(quotient(6, result_scale));
  if (QUANT == kMinMax) to[kWeightStep] = bits_of(step_of_range(min_weight, max_weight));
  if (QUANT != kMinMax || !HAS_BIAS) return;
  to[kBiasStep] = bits_of(step_of_range(min_bias, max_bias));
  Index steps = 0;
  for (Index i = 0; i < OUT_CHANNELS; ++i)
    steps = most(steps, most(whole_of(S8, bias[i]), -whole_of(S8, bias[i])));
  to[kLargestBias] = bits_of((float)steps * float_of(to[kBiasStep]));
}

#if SPOILS_CHANNELS
// A filter with a weight that is not finite makes its whole output channel NaN. This writes what is
// added to each channel's sums for that, NaN or 0, at SPOILT_AT. It has a thread for each channel.
KERNEL(ITEM_THREADS) find_spoilt_filters(GLOBAL const Unit* weights, GLOBAL Word* words) {
  const Index channel = item_number();
  if (channel >= OUT_CHANNELS) return;
  weights += WEIGHTS_BY_OUTPUT
                 ? channel * GROUP_IN * TAPS
                 : (channel / GROUP_OUT * GROUP_IN * GROUP_OUT + channel % GROUP_OUT) * TAPS;
  bool is_spoilt = false;
  UNROLL_BY(4) for (Index at = 0; at < GROUP_IN * TAPS; ++at) {
    const Index from = WEIGHTS_BY_OUTPUT ? at : at / TAPS * GROUP_OUT * TAPS + at % TAPS;
    is_spoilt |=
        (bits_of(real_of(WEIGHT_TYPE, READ(weights + from))) & INFINITY_BITS) == INFINITY_BITS;
  }
  words[SPOILT_AT + channel] = is_spoilt ? NAN_BITS : 0;
}
#endif
