// The host's side of each back end's convolution.h: a convolution on three axes, in lines along the
// last.
#pragma once

#include <array>

#include "base/numbers.h"
#include "schema/ops/conv.h"
#include "schema/workload.h"

namespace hone {

// The constants that describe each axis end in these.
inline constexpr std::array kAxisSuffixes = {"_D", "_H", "_W"};

struct Lines {
  explicit Lines(const Conv& given)
      : conv(given.in_three_dimensions()),
        depth(conv.axes[0]),
        height(conv.axes[1]),
        width(conv.axes[2]),
        group_in(conv.c / conv.groups),
        group_out(conv.k / conv.groups),
        phases(conv.transposed ? width.stride : 1),
        phase_pixels(ceil_div(conv.out(width), phases)) {}

  // The taps that a tile of one phase meets, times the phases.
  int64_t taps_met() const {
    return ceil_div(conv.taps(), conv.transposed ? depth.stride * height.stride : 1);
  }

  Conv conv;
  Axis depth;
  Axis height;
  Axis width;
  int64_t group_in;
  int64_t group_out;
  int64_t phases;
  int64_t phase_pixels;
};

}  // namespace hone
