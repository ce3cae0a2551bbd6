// What happens to a finished sum on its way to the output: bias, scale, residual, activation,
// rounding.
#pragma once

#include "kernels/gpu/device/parameters.h"

// What every kernel that writes the output takes last, and the same as one value.
#define OUTPUT_PARAMETERS                                                                 \
  GLOBAL const Word *packed, GLOBAL Word *workspace, GLOBAL const Result *residual,       \
      GLOBAL Result *results, GLOBAL const float *min_data, GLOBAL const float *max_data, \
      GLOBAL float *min_output, GLOBAL float *max_output
#define OUTPUT_ARGUMENTS \
  packed, workspace, residual, results, min_data, max_data, min_output, max_output

typedef struct {
  GLOBAL const Word* packed;
  GLOBAL Word* workspace;
  GLOBAL const Result* residual;
  GLOBAL Result* results;
  float step;  // Of the output, for minmax. It is NaN if the run is refused.
} Output;

// For minmax, the first thread also writes the output's range, if there is a place for it. A run is
// refused if the data's range is not one, or if the bias would take over half of the output's.
INLINE Output open_output(OUTPUT_PARAMETERS) {
  Output output = {packed, workspace, residual, results, 0};
  if (QUANT != kMinMax) return output;
  output.step = step_of_range(min_data, max_data) * real_parameter(packed, kWeightStep);
  const float largest_bias = HAS_BIAS ? real_parameter(packed, kLargestBias) : 0;
  const bool fits = READ(min_data) <= READ(max_data) && output.step < 0x1p97F &&
                    largest_bias <= output.step * 0x1p30F;
  if (!fits) output.step = float_of(NAN_BITS);
  if (min_output && block_number() == 0 && thread_number() == 0) {
    *min_output = -output.step * 2147483648.0F;
    *max_output = output.step * 2147483648.0F;
  }
  return output;
}

// NaN passes through, here and in the activations.
INLINE float between(float value, float low, float high) {
  return value < low ? low : value > high ? high : value;
}

INLINE float activate(float x, float six) {
  switch (ACTIVATION) {
    case kRelu: return x < 0 ? 0 : x;
    case kRelu6: return between(x, 0, six);
    case kHardswish: return x * (between(x + 3, 0, 6) * (1.0F / 6));
    case kSigmoid: return 1 / (1 + exponential(-x));
    case kSilu: return x / (1 + exponential(-x));
    case kGelu: return 0.5F * x * (1 + error_function(x * 0.70710678F));
    default: return x;
  }
}

INLINE Sum bias_of(const Output* output, Index channel) {
  const Word bits = parameter(output->packed, kBiases + channel);
  if (QUANT != kMinMax) return sum_of_bits(bits);
  if (output->step == 0) return 0;
  const float steps =
      quotient((float)(int)bits * real_parameter(output->packed, kBiasStep), output->step);
  return sum_of_bits((Word)(int)steps);
}

// `steps` is in units of the result's scale.
INLINE Word requantise(GLOBAL const Word* packed, float steps, float residual) {
  if (HAS_RESIDUAL)
    steps +=
        (residual - real_parameter(packed, kResidualZero)) * real_parameter(packed, kResidualScale);
  const float scale = real_parameter(packed, kResultScale);
  steps = ACTIVATION <= kRelu6 ? activate(steps, real_parameter(packed, kSix))
                               : activate(steps * scale, 6) / scale;
  // As in ONNX, the zero point is added after the rounding.
  const float low = RESULT_TYPE == S8 ? -128 : 0;
  return (Word)(int)between(nearest_whole(steps) + real_parameter(packed, kResultZero), low,
                            low + 255);
}

// The result for the output at offset `at`.
INLINE Result finish(const Output* output, Sum sum, Index at, Index channel) {
  if (QUANT == kMinMax && !(output->step >= 0)) return (Result)0x80000000U;
  if (HAS_BIAS) sum += bias_of(output, channel);
#if SPOILS_CHANNELS
  sum += float_of(READ((DYNAMIC ? output->workspace : output->packed) + SPOILT_AT + channel));
#endif
  const Word added = HAS_RESIDUAL ? READ(output->residual + at) : 0;
  if (RESULT_TYPE == S32) {
    const int whole = (int)(bits_of_sum(sum) + added);
    return ACTIVATION == kNone ? whole : most(ACTIVATION == kRelu6 ? least(whole, 6) : whole, 0);
  }
  float value = real_of(FLOAT_SUMS ? F32 : S32, bits_of_sum(sum));
  if (HAS_SCALES) value *= real_parameter(output->packed, SCALES_AT + channel);
  if (REQUANTISES) return requantise(output->packed, value, real_of(RESULT_TYPE, added));
  return rounded_to(RESULT_TYPE,
                    activate(HAS_RESIDUAL ? value + real_of(RESULT_TYPE, added) : value, 6));
}

INLINE Index channel_at(Index at) {
  return at / (OUTPUT_CHANNELS_FIRST ? OUT_PIXELS : 1) % OUT_CHANNELS;
}
