// The host's side of device/any_rows.h.
#pragma once

#include "kernels/cpu/tiling.h"

namespace hone::cpu {

// Each tile height is code of its own, which takes time to compile.
constexpr int64_t kMostRowsOfARange = 8;

// These are the rows of one matrix of outputs, over all the sizes of a call.
struct RowRange {
  int64_t least = 1;
  int64_t most = 1;

  int64_t middle() const { return (least + most) / 2; }
};

// A small workload may be faster on fewer threads than the target has.
Knob threads_knob(const Target& target, int64_t macs);
int64_t usual_threads(const Target& target, int64_t macs);
// With so many rows or more, the threads part the rows, and else the columns.
Knob split_rows_knob(const Target& target, const RowRange& rows);

// Gives a task for each of the config's threads, and adds the constants of device/any_rows.h.
TaskGrid add_row_tasks(const RowRange& rows, const Config& config, Constants& constants);

}  // namespace hone::cpu
