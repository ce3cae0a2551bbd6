// A row of a depthwise filter on Arm. Inputs are loaded several at a time, and then meet one tap
// after the other. So an in-order core waits neither for a load nor for the multiply before.
//
// Eight channels of bytes take one load and one widening, and so two bundles are joined if they
// can.
#pragma once

#include "kernels/cpu/device/convolution.h"

namespace {

constexpr Index kJoined =
    HELD_INPUTS > 0 && !kFloatSums && VECTORS_PER_TILE % 2 == 0 && GROUPS % kLanes == 0 ? 2 : 1;

// Every line reads this row of taps, if it is not -1. It comes first, and starts the sums.
constexpr Index kSureRow = HELD_INPUTS > 0 && IN_D* FILTER_D* OUT_D == 1 && PAD_D == 0 &&
                                   PAD_H % DILATION_H == 0 && PAD_H / DILATION_H < FILTER_H &&
                                   (OUT_H - 1) * STRIDE_H < IN_H
                               ? PAD_H / DILATION_H
                               : -1;

#if HELD_INPUTS > 0
template <Index Pixels, Index Taps, bool Checked>
struct DepthwiseRow {
  // The inputs that a row can read lie so many pixels apart, and the others count those.
  static constexpr Index kApart = gcd(kPixelStep, DILATION_W);
  static constexpr Index kStride = kPixelStep / kApart;
  static constexpr Index kDilation = DILATION_W / kApart;
  static constexpr Index kInputs = (Pixels - 1) * kStride + (Taps - 1) * kDilation + 1;
  static constexpr Index kAtOnce = ceil_div(kInputs, ceil_div(kInputs, HELD_INPUTS));

  // Gives the pixel that reads this input at this tap, or -1.
  static constexpr Index reader(Index input, Index tap) {
    const Index offset = input - tap * kDilation;
    return offset >= 0 && offset % kStride == 0 && offset / kStride < Pixels ? offset / kStride
                                                                             : -1;
  }
  static constexpr bool is_read(Index input) {
    bool read = false;
    for (Index tap = 0; tap < Taps; ++tap) read |= reader(input, tap) >= 0;
    return read;
  }

  HONE_INLINE static Words load_input(const Input* from, const Parameters& parameters) {
    if constexpr (kFloatSums && kInputType != kF32) return load_words(from, 0, kLanes, parameters);
    return neon::load_unpaired < Words, kFloatSums ? 16 : kJoined * kLanes > (from);
  }

  // `weights` are the first bundle's, and the second's lie `apart` further on.
  HONE_INLINE static void add(Sums (*sums)[Pixels], const Input* line, Index first,
                              const Weight* weights, Index apart, const Parameters& parameters) {
    const Uints zeros = splat(kHasZeroPoints ? (parameters.input_zero & 0xff) * 0x01010101U : 0U);
    Words held[Taps];
    HONE_UNROLL for (Index tap = 0; tap < Taps; ++tap) held[tap] =
        load_weights(weights + tap * kLanes);
    HONE_UNROLL for (Index tap = 0; !kFloatSums && tap < Taps; ++tap) {
      const Words second = kJoined == 2 ? load_weights(weights + apart + tap * kLanes) : held[tap];
      held[tap] = as<Words>(neon::low_halves(as<Uints>(held[tap]), as<Uints>(second)));
    }
    count_to<ceil_div(kInputs, kAtOnce)>([&](auto round) HONE_INLINED {
      Words inputs[kAtOnce] = {};
      const auto for_each = [&](auto visit) HONE_INLINED {
        count_to<kAtOnce>([&](auto place) HONE_INLINED {
          constexpr Index kInput = decltype(round)::kValue * kAtOnce + decltype(place)::kValue;
          if constexpr (is_read(kInput)) {
            if (!Checked || kWidth.holds(first + kInput * kApart))
              visit(inputs[place.kValue], kInput);
          }
        });
      };
      for_each([&](Words& input, Index number) HONE_INLINED {
        input = load_input(line + number * kApart * IN_PITCH, parameters);
      });
      for_each([&](Words& input, Index) HONE_INLINED {
        if constexpr (!kFloatSums)
          input = as<Words>(neon::widened_less<kInputType == kS8>(as<Uints>(input), zeros));
      });
      count_to<Taps * kJoined>([&](auto pass) HONE_INLINED {
        constexpr Index kTap = decltype(pass)::kValue / kJoined;
        constexpr Index kPart = decltype(pass)::kValue % kJoined;
        for_each([&](Words& input, Index number) HONE_INLINED {
          if (reader(number, kTap) < 0) return;
          Sums& sum = sums[kPart][reader(number, kTap)];
          sum =
              kFloatSums
                  ? as<Sums>(neon::multiply_add(as<Vec>(input), as<Vec>(held[kTap]), as<Vec>(sum)))
                  : as<Sums>(neon::multiply_shorts<kPart>(as<Uints>(input), as<Uints>(held[kTap]),
                                                          as<Uints>(sum)));
        });
      });
    });
  }
};
#endif

}  // namespace
