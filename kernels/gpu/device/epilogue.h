// What happens to a finished sum on its way to the output: bias, scale, residual, activation,
// rounding.
#pragma once

#include "kernels/gpu/device/activations.h"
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
  return (Word)(int)between(MATHS(rint)(steps) + real_parameter(packed, kResultZero), low,
                            low + 255);
}

// `added` has the bits of the residual's element, if there is one.
INLINE Result finish(const Output* output, Sum sum, Word added, Index channel) {
  if (QUANT == kMinMax && !(output->step >= 0)) return (Result)0x80000000U;
  if (HAS_BIAS) sum += bias_of(output, channel);
#if SPOILS_CHANNELS
  sum += float_of(READ((DYNAMIC ? output->workspace : output->packed) + SPOILT_AT + channel));
#endif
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

// Tells whether each run of so many channels, from a multiple of that on, can leave in one store.
#define MOST_RUN 16
#define WRITES_RUNS(count)                                                    \
  ((count) == 1 || (!OUTPUT_CHANNELS_FIRST && ((count) & ((count)-1)) == 0 && \
                    OUT_PITCH % (count) == 0 && OUT_IMAGE_PITCH % (count) == 0))

// Finishes such a run, whose first output is at the offset `at`.
INLINE void write_run(const Output* output, const Sum* sums, int count, Index at, Index channel) {
  Word added[MOST_RUN];
  Word results[MOST_RUN];
  if (HAS_RESIDUAL) read_bytes(added, output->residual + at, count * RESULT_BYTES);
  UNROLL_ALL for (int i = 0; i < count; ++i) {
    put_element(results, i, RESULT_BYTES,
                finish(output, sums[i], HAS_RESIDUAL ? element_in(added, i, RESULT_BYTES) : 0,
                       channel + i));
  }
  write_bytes(output->results + at, results, count * RESULT_BYTES);
}

// Finishes the output that has this number among OUTPUTS, which leave out the gaps of a pitch.
INLINE void write_numbered(const Output* output, Sum sum, Index number) {
  Index pixel = OUTPUT_CHANNELS_FIRST ? take(&number, OUT_PIXELS) : 0;
  const Index channel = take(&number, OUT_CHANNELS);
  if (!OUTPUT_CHANNELS_FIRST) pixel = take(&number, OUT_PIXELS);
  const Sum sums[1] = {sum};
  write_run(output, sums, 1, output_at(number, pixel, channel), channel);
}
