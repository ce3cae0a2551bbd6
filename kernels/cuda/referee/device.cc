// The kernels of verify/referee.h. They serve every shape and type, and are as plain as they can
// be: float64, no shared memory, and none of the families' code for windows.
#include "kernels/gpu/device/types.h"
#include "kernels/verify/device/tasks.h"

INLINE double element_of(hone::DeviceArray array, long at) {
  if (array.type == hone::kFloat64) return static_cast<const double*>(array.data)[at];
  if (array.type == S32) return static_cast<const int*>(array.data)[at];
  if (array.type == S8) return static_cast<const signed char*>(array.data)[at];
  if (array.type == U8) return static_cast<const unsigned char*>(array.data)[at];
  return read_real(array.type, array.data, at);
}

INLINE long all_threads() { return long{ITEM_THREADS} * gridDim.x; }

KERNEL(ITEM_THREADS) sum_products(const hone::SumTask* given) {
  const hone::SumTask task = *given;
  constexpr int kRows = hone::kStripOfRows;
  for (long item = item_number(); item < CEIL_DIV(task.rows, kRows) * task.channels;
       item += all_threads()) {
    const long channel = item % task.channels;
    const long first = item / task.channels * kRows;
    const long group = channel / task.group_out;
    double sums[kRows] = {};
    for (long tap = 0; tap < task.taps; ++tap) {
      long sources[kRows];
      UNROLL_ALL for (int i = 0; i < kRows; ++i) sources[i] =
          task.sources[least(first + i, task.rows - 1) * task.taps + tap];
      for (long c = 0; c < task.group_in; ++c) {
        const double weight =
            task.weight_scale *
                element_of(task.weights, task.filters[channel] + c * task.weight_step + tap) -
            task.weight_zeros[channel];
        const long offset = (group * task.group_in + c) * task.input_step;
        UNROLL_ALL for (int i = 0; i < kRows; ++i) {
          if (sources[i] >= 0)
            sums[i] += weight * (task.input_scale * element_of(task.input, sources[i] + offset) -
                                 task.input_zero);
        }
      }
    }
    UNROLL_ALL for (int i = 0; i < kRows; ++i) {
      if (first + i < task.rows) task.sums[(first + i) * task.channels + channel] = sums[i];
    }
  }
}

KERNEL(ITEM_THREADS) find_gaps(const hone::GapTask* given) {
  const hone::GapTask task = *given;
  hone::Gaps gaps;
  for (long at = item_number(); at < task.count; at += all_threads())
    note_gap(gaps, task.bounds, at, element_of(task.output, at), element_of(task.expected, at));
  task.gaps[item_number()] = gaps;
}
