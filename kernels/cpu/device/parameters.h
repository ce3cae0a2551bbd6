// The bias, scales, zero points and ranges, in the form that `run` wants them. See docs/types.md.
#pragma once

#include "kernels/cpu/device/elements.h"

namespace {

// These are the positions of an entry's arguments, as in blueprint.cc. Those that it lacks are
// null.
enum Role {
  kInput,
  kWeights,
  kBias,
  kResidual,
  kOutput,
  kPacked,
  kWorkspace,
  kXScale,
  kXZeroPoint,
  kWScale,
  kWZeroPoint,
  kYScale,
  kYZeroPoint,
  kAddScale,
  kAddZeroPoint,
  kMinWeight,
  kMaxWeight,
  kMinBias,
  kMaxBias,
  kMinData,
  kMaxData,
  kMinOutput,
  kMaxOutput,
  kFactors,
  kSizes
};

enum Quant { kPlain, kPerTensor, kPerChannel, kMinMax };  // As in schema/workload.h.
constexpr bool kHasZeroPoints = QUANT == kPerTensor || QUANT == kPerChannel;
constexpr bool kHasScales = kHasZeroPoints && kResultType != kS32;
constexpr bool kRequantises = kResultType == kS8 || kResultType == kU8;

// The bias is of the sums' type.
using Bias = Either<kFloatSums, float, Uint>;

// An array over the channels can be read a vector past any of them.
constexpr Index channels_if(bool needed) { return needed ? OUT_CHANNELS + kLanes : 1; }

struct Parameters {
  Uint input_zero;
  Uint first_weight_zero;
  bool weight_zeros_differ;
  float result_zero;
  float result_scale;
  float residual_zero;
  float residual_scale;  // In steps of the result, as are `six` and `scales`.
  float six;
  float weight_step;  // For minmax, what one step of an int8 stands for.
  float bias_step;
  float largest_bias;  // As a real number.
  bool any_spoilt;     // See spoilt_filters.h.
  alignas(64) Bias bias[channels_if(HAS_BIAS != 0)];
  alignas(64) float scales[channels_if(kHasScales)];
  alignas(64) Uint weight_zeros[channels_if(kHasZeroPoints)];
  alignas(64) bool is_spoilt[channels_if(SPOILS_CHANNELS != 0)];
};
static_assert(sizeof(Parameters) <= PARAMETER_BYTES);

template <class T>
HONE_INLINE T* region(void* const* arguments, Role buffer, Index bytes) {
  return reinterpret_cast<T*>(static_cast<char*>(arguments[buffer]) + bytes);
}

HONE_INLINE Parameters& parameters_in(void* const* arguments) {
  return *region<Parameters>(arguments, kPacked, PARAMETERS_AT);
}

template <class T>
HONE_INLINE T argument(void* const* arguments, Role role, Index at = 0) {
  return static_cast<const T*>(arguments[role])[at];
}

HONE_INLINE float step_of_range(void* const* arguments, Role least, Role most) {
  const float low = __builtin_fabsf(argument<float>(arguments, least));
  const float high = __builtin_fabsf(argument<float>(arguments, most));
  return (low > high ? low : high) / 127;
}

HONE_INLINE void pack_bias(const void* given, Parameters& parameters) {
  constexpr Element kType = kFloatSums ? kInputType : QUANT == kMinMax ? kS8 : kS32;
  for (Index at = 0; at < OUT_CHANNELS; at += kLanes) {
    const Uints units =
        load_units(static_cast<const Unit<kType>*>(given) + at, 0, lanes_at<OUT_CHANNELS>(at));
    store_units(parameters.bias + at, kFloatSums ? as<Uints>(floats_of<kType>(units)) : units);
  }
}

HONE_INLINE void pack_zero_points(void* const* arguments, Parameters& parameters) {
  parameters.input_zero = static_cast<int>(argument<Input>(arguments, kXZeroPoint));
  parameters.first_weight_zero = static_cast<int>(argument<Given>(arguments, kWZeroPoint));
  for (Index channel = 0; channel < OUT_CHANNELS; ++channel) {
    const Uint zero = static_cast<int>(
        argument<Given>(arguments, kWZeroPoint, QUANT == kPerChannel ? channel : 0));
    parameters.weight_zeros[channel] = zero;
    parameters.weight_zeros_differ |= zero != parameters.first_weight_zero;
  }
}

HONE_INLINE void pack_scales(void* const* arguments, Parameters& parameters) {
  if constexpr (kRequantises) {
    parameters.result_scale = argument<float>(arguments, kYScale);
    parameters.result_zero = static_cast<float>(argument<Result>(arguments, kYZeroPoint));
  }
  if constexpr (kRequantises && HAS_RESIDUAL != 0) {
    parameters.residual_scale = argument<float>(arguments, kAddScale) / parameters.result_scale;
    parameters.residual_zero = static_cast<float>(argument<Result>(arguments, kAddZeroPoint));
  }
  for (Index channel = 0; channel < OUT_CHANNELS; ++channel) {
    parameters.scales[channel] =
        argument<float>(arguments, kXScale) *
        argument<float>(arguments, kWScale, QUANT == kPerChannel ? channel : 0) /
        parameters.result_scale;
  }
}

HONE_INLINE void pack_parameters(void* const* arguments, Parameters& parameters) {
  __builtin_memset(&parameters, 0, sizeof parameters);
  parameters.result_scale = 1;
  parameters.residual_scale = 1;
  if constexpr (HAS_BIAS != 0) pack_bias(arguments[kBias], parameters);
  if constexpr (kHasZeroPoints) pack_zero_points(arguments, parameters);
  if constexpr (kHasScales) pack_scales(arguments, parameters);
  parameters.six = 6 / parameters.result_scale;
  if constexpr (QUANT == kMinMax) {
    parameters.weight_step = step_of_range(arguments, kMinWeight, kMaxWeight);
    if constexpr (HAS_BIAS != 0) {
      parameters.bias_step = step_of_range(arguments, kMinBias, kMaxBias);
      Index steps = 0;
      for (Index channel = 0; channel < OUT_CHANNELS; ++channel)
        steps = max(steps, __builtin_abs(static_cast<int>(parameters.bias[channel])));
      parameters.largest_bias = static_cast<float>(steps) * parameters.bias_step;
    }
  }
}

// For minmax, on each run: writes the output's range, and the bias in steps of the output. If the
// data's range is not one, or the bias would take over half of the output's, it refuses the run:
// the range is then NaN, and the result false.
HONE_INLINE bool apply_ranges(void* const* arguments, const Parameters& parameters, Bias* bias) {
  const float step = step_of_range(arguments, kMinData, kMaxData) * parameters.weight_step;
  const bool fits = argument<float>(arguments, kMinData) <= argument<float>(arguments, kMaxData) &&
                    step < 0x1p97F && parameters.largest_bias <= step * 0x1p30F;
  const float end = fits ? step * 0x1p31F : __builtin_nanf("");
  *static_cast<float*>(arguments[kMinOutput]) = -end;
  *static_cast<float*>(arguments[kMaxOutput]) = end;
  for (Index at = 0; fits && HAS_BIAS != 0 && at < OUT_CHANNELS; at += kLanes) {
    const Vec steps = step == 0 ? Vec{}
                                : to_floats(load_units(parameters.bias + at, 0, kLanes)) *
                                      parameters.bias_step / step;
    store_units(bias + at, as<Uints>(__builtin_convertvector(steps, Ints)));
  }
  return fits;
}

}  // namespace
