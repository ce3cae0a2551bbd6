// The host's side of ranged/windows.h: a GEMM or a 1-D convolution as matrices of windows.
#pragma once

#include "kernels/cpu/any_rows.h"
#include "kernels/cpu/blueprint.h"

namespace hone::cpu {

struct RangedWindows {
  // Tells whether the workload is a GEMM with a range, or a convolution whose length is one.
  static bool serve(const Workload& workload);

  explicit RangedWindows(const Workload& workload);

  int64_t depth() const { return conv.c / conv.groups * conv.taps(); }
  int64_t columns() const { return conv.k / conv.groups; }
  // Gives the constants of ranged/windows.h, and those of the headers that it includes.
  Constants constants(const Workload& workload, const Target& target,
                      const Arithmetic& arithmetic) const;

  Conv conv;  // A GEMM is a pointwise one.
  RowRange rows;
};

}  // namespace hone::cpu
