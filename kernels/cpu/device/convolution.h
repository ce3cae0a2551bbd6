// The one definition of convolution that the families share. It has three axes, of which the outer
// ones have size 1 at a lower rank.
//
// In a transposed convolution the outputs that lie a stride apart meet the same taps, at adjacent
// inputs. Tiles are made of such outputs, a "phase" of a line, so no inserted zero is multiplied.
#pragma once

#include "kernels/cpu/device/arithmetic.h"

namespace {

constexpr bool kTransposed = TRANSPOSED != 0;
constexpr Index kGroupIn = IN_CHANNELS / GROUPS;
constexpr Index kGroupOut = OUT_CHANNELS / GROUPS;
constexpr Index kGroupWords = words_of(kGroupIn);
constexpr Index kTapRows = FILTER_D * FILTER_H;
constexpr Index kTaps = kTapRows * FILTER_W;
constexpr Index kPhases = kTransposed ? STRIDE_W : 1;
constexpr Index kPhasePixels = ceil_div(OUT_W, kPhases);
constexpr Index kPixelStep = kTransposed ? 1 : STRIDE_W;  // In the input, along a phase.

struct Axis {
  Index in;
  Index stride;
  Index dilation;
  Index pad;

  // Whether `tap` links output `out` to a whole input position, and to which. It may be outside.
  constexpr bool links(Index out, Index tap) const {
    return !kTransposed || (out + pad - tap * dilation) % stride == 0;
  }
  constexpr Index source(Index out, Index tap) const {
    return kTransposed ? (out + pad - tap * dilation) / stride
                       : out * stride + tap * dilation - pad;
  }
  constexpr bool holds(Index position) const { return position >= 0 && position < in; }
  constexpr bool reads(Index out, Index tap) const {
    return links(out, tap) && holds(source(out, tap));
  }
};
constexpr Axis kDepth = {IN_D, STRIDE_D, DILATION_D, PAD_D};
constexpr Axis kHeight = {IN_H, STRIDE_H, DILATION_H, PAD_H};
constexpr Axis kWidth = {IN_W, STRIDE_W, DILATION_W, PAD_W};

// A line of the output.
struct Line {
  Index image;
  Index z;
  Index y;

  static constexpr Line numbered(Index line) {
    return {line / (OUT_D * OUT_H), line / OUT_H % OUT_D, line % OUT_H};
  }

  // Whether a row of the filter meets the input, and on which of an image's lines.
  constexpr bool reads(Index row) const {
    return kDepth.reads(z, row / FILTER_H) && kHeight.reads(y, row % FILTER_H);
  }
  constexpr Index source(Index row) const {
    return kDepth.source(z, row / FILTER_H) * IN_H + kHeight.source(y, row % FILTER_H);
  }
};

// Cuts a phase of an output line into tiles of `Pixels`. Calls
// Body<pixels, x, checked>::run for the tile numbered `tile`. The first and the last tile get their
// position `x` as a constant, so what they skip of the padding costs nothing. The others get -1,
// and are `checked` if they can meet the padding.
template <template <Index, Index, bool> class Body, Index Pixels, class... Arguments>
HONE_INLINE void run_in_line(Index tile, const Arguments&... arguments) {
  constexpr Index kLast = (kPhasePixels - 1) / Pixels;
  constexpr Index kRest = kPhasePixels - kLast * Pixels;
  constexpr bool kChecked = kTransposed || kWidth.source(Pixels, 0) < 0 ||
                            kWidth.source(kLast * Pixels - 1, FILTER_W - 1) >= IN_W;
  if (tile == kLast)
    return Body < kRest, kTransposed ? -1 : kLast * Pixels, true > ::run(arguments...);
  if constexpr (kLast > 0 && !kTransposed) {
    if (tile == 0) return Body<Pixels, 0, true>::run(arguments...);
  }
  // Where the padding reaches past the outer tiles, those that are far from it still need no
  // checks.
  constexpr Index kFirstInside = ceil_div(PAD_W, Pixels * kPixelStep);
  constexpr Index kEndInside =
      max(0, (IN_W + PAD_W - (FILTER_W - 1) * DILATION_W - 1) / kPixelStep + 1) / Pixels;
  if constexpr (kChecked && !kTransposed && kEndInside > kFirstInside + 1) {
    if (tile >= kFirstInside && tile < kEndInside)
      return Body<Pixels, -1, false>::run(arguments...);
  }
  if constexpr (kLast > (kTransposed ? 0 : 1)) Body<Pixels, -1, kChecked>::run(arguments...);
}

// The unit numbered `unit` along the input channels of one tap of output channel `k`'s filter.
HONE_INLINE Given filter_unit(const Given* weights, Index k, Index unit, Index tap) {
  if constexpr (!kTransposed) return weights[(k * units_of(kGroupIn) + unit) * kTaps + tap];
  const Index c = k / kGroupOut * kGroupIn + unit * kPerUnit;
  const Given* at = weights + (c / kPerUnit * kGroupOut + k % kGroupOut) * kTaps + tap;
  if (c % kPerUnit == 0) return *at;
  // A group's bits can start inside a byte.
  const Uint next =
      c / kPerUnit + 1 < units_of(IN_CHANNELS) ? static_cast<Uint>(at[kGroupOut * kTaps]) : 0;
  return static_cast<Given>((static_cast<Uint>(*at) | next << 8) >> c % kPerUnit);
}

// The packed words of one step of one tap, for `lanes` output channels from `channel` on.
HONE_INLINE Uints filter_words(const Given* weights, const Parameters& parameters, Index channel,
                               Index lanes, Index step, Index tap) {
  return pack_words(kGroupIn - step * kPerWord, channel, parameters, [&](Index i) HONE_INLINED {
    Given units[kLanes] = {};
    for (Index lane = 0; lane < lanes; ++lane) {
      units[lane] = filter_unit(weights, channel + lane, step * kUnitsPerWord + i, tap);
    }
    return load_units(units, 0, kLanes);
  });
}

}  // namespace
