// The host's side of ranged/windows.h: a GEMM or a 1-D convolution as matrices of windows.
#pragma once

#include <numeric>

#include "kernels/cpu/any_rows.h"
#include "kernels/cpu/blueprint.h"

namespace hone::cpu {

struct RangedWindows {
  // Tells whether the workload is a GEMM with a range, or a convolution whose length is one.
  static bool serve(const Workload& workload);

  explicit RangedWindows(const Workload& workload);

  // A stride that is longer than the filter would give more phases than there are taps.
  int64_t phases() const {
    return conv.transposed && conv.axes[0].stride <= conv.taps() ? conv.axes[0].stride : 1;
  }
  // The taps of one phase are so far apart.
  int64_t tap_step() const { return phases() / std::gcd(phases(), conv.axes[0].dilation); }
  int64_t depth() const { return conv.c / conv.groups * ceil_div(conv.taps(), tap_step()); }
  int64_t columns() const { return conv.k / conv.groups; }
  // Gives the constants of ranged/windows.h, and those of the headers that it includes.
  Constants constants(const Workload& workload, const Target& target,
                      const Arithmetic& arithmetic) const;

  Conv conv;      // A GEMM is a pointwise one.
  RowRange rows;  // These are of one phase.
};

}  // namespace hone::cpu
