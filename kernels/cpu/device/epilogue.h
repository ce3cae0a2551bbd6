// What happens to a finished sum on its way to the output, in two halves:
//
//   by channel    bias, scale
//   by element    residual, activation, rounding to the result's type
//
// An output that is transposed into place, or added up from parts, gets the second half then.
// Between the steps a Vec holds floats, or the bits of integers if the result is s32.
#pragma once

#include "kernels/cpu/device/activations.h"
#include "kernels/cpu/device/arithmetic.h"

namespace {

constexpr bool kLoopFinishes = TRANSPOSES_OUTPUT == 0 && SPLIT_K == 1;
constexpr Element kStoredType = kLoopFinishes ? kResultType : kF32;
using Stored = Unit<kStoredType>;

// Where a kernel's results go. `residual` is laid out like the result, and null if there is none.
struct Output {
  void* values;  // Of the result's type if the loop finishes them, and else of 32 bits.
  const Result* residual;
  const Bias* bias;
  const Parameters* parameters;
  const float* factors;  // It is null unless the workload has one.
};

// The lanes are adjacent channels, or in some families pixels of one.
template <class T>
HONE_INLINE Vector<T> of_channel(const T* values, Index channel) {
  return LANES_ARE_PIXELS != 0 ? splat(values[channel]) : load(values + channel);
}

HONE_INLINE Vec finish_by_channel(Sums sum, const Output& output, Index channel) {
  if constexpr (HAS_BIAS != 0) sum += of_channel(output.bias, channel);
  if constexpr (kFloatSums || kResultType == kS32) return as<Vec>(sum);
  const Vec value = to_floats(as<Uints>(sum));
  return kHasScales ? value * of_channel(output.parameters->scales, channel) : value;
}

// `steps` is in units of the result's scale.
HONE_INLINE Vec requantise(Vec steps, Vec residual, const Parameters& parameters) {
  if constexpr (HAS_RESIDUAL != 0)
    steps += (residual - parameters.residual_zero) * parameters.residual_scale;
  if constexpr (ACTIVATION <= kRelu6) {
    steps = activate(steps, parameters.six);
  } else {
    steps = activate(steps * parameters.result_scale) / parameters.result_scale;
  }
  // As in ONNX, the zero point is added after the rounding.
  const float least = (kResultType == kS8 ? -128 : 0) - parameters.result_zero;
  return (at_most(at_least(steps, least), least + 255) + kRounder) + parameters.result_zero;
}

template <bool Activates = true>
HONE_INLINE Vec finish_by_element(Vec value, const Output& output, Index at, Index lanes) {
  if constexpr (kResultType == kS32) {
    const Uints added = HAS_RESIDUAL != 0 ? load_units(output.residual + at, 0, lanes) : Uints{};
    return as<Vec>(activate(as<Ints>(as<Uints>(value) + added)));
  }
  const Vec added =
      HAS_RESIDUAL != 0 ? load_floats<kResultType>(output.residual + at, 0, lanes) : Vec{};
  if constexpr (kRequantises) return requantise(value, added, *output.parameters);
  if constexpr (HAS_RESIDUAL != 0) value += added;
  return Activates ? activate(value) : value;
}

// All that the main loop does to the `lanes` sums at offset `at`, of which the first is in
// `channel`.
HONE_INLINE Vec finish(Sums sum, const Output& output, Index at, Index channel, Index lanes) {
  const Vec value = finish_by_channel(sum, output, channel);
  return kLoopFinishes ? finish_by_element(value, output, at, lanes) : value;
}

// A tile's smooth activations go faster together. So it calls begin_finishing() for each sum, and
// then end_finishing() for all.
constexpr bool kActivatesTogether =
    kLoopFinishes && !kRequantises && kResultType != kS32 && ACTIVATION >= kSigmoid;

HONE_INLINE Vec begin_finishing(Sums sum, const Output& output, Index at, Index channel,
                                Index lanes) {
  if constexpr (!kActivatesTogether) return finish(sum, output, at, channel, lanes);
  return finish_by_element<false>(finish_by_channel(sum, output, channel), output, at, lanes);
}

template <Index Count>
HONE_INLINE void end_finishing(Vec (&values)[Count]) {
  constexpr Index kGroups = kActivatesTogether ? ceil_div(Count, kSeveral) : 0;
  count_to<kGroups>([&](auto group) HONE_INLINED {
    constexpr Index kFirst = decltype(group)::kValue * Count / kGroups;
    constexpr Index kSize = (decltype(group)::kValue + 1) * Count / kGroups - kFirst;
    Several<kSize> several;
    HONE_UNROLL for (Index i = 0; i < kSize; ++i) several.parts[i] = values[kFirst + i];
    several = activate_smoothly(several);
    HONE_UNROLL for (Index i = 0; i < kSize; ++i) values[kFirst + i] = several.parts[i];
  });
}

// Stores what finish() gave.
HONE_INLINE void put(Vec value, const Output& output, Index at, Index lanes) {
  store_as<kStoredType>(static_cast<Stored*>(output.values) + at, value, lanes);
}

}  // namespace
