// What the host and a referee's kernels share: the tasks that those take, and how an output is
// judged. It has no includes, since a GPU's compiler finds none.
#pragma once

#ifdef __CUDA_ARCH__
#define HONE_EITHER_SIDE __device__ inline
#else
#define HONE_EITHER_SIDE inline
#endif

namespace hone {

// The type is an Element's number, or this one.
constexpr int kFloat64 = -1;
struct DeviceArray {
  const void* data;
  int type;
};

// A thread of the kernel for sums has so many rows.
constexpr int kStripOfRows = 8;

// It is for some rows of one batch, as schema/ops/product/windows.h has them.
struct SumTask {
  DeviceArray input, weights;
  double input_scale, input_zero, weight_scale;
  const double* weight_zeros;  // These two go by the output channels.
  const long* filters;
  const long* sources;  // They go by the rows and the taps.
  long rows, channels, taps, group_in, group_out, input_step, weight_step;
  double* sums;
};

// An output may be `most` from the reference if there is no `tolerance`. Else it may be that times
// `typical` and its own size, after its own type's rounding.
struct Bounds {
  double most, tolerance, typical, last_rounding;
};

// This is how far some outputs lie from the reference.
struct Gaps {
  long count = 0;
  long wrong = -1;  // No bound would pass this one.
  double worst = 0;
  double widening = 1;  // The elements' own bounds times this would pass them all.
  long stray = 0;       // This element needs that.
};

// Each thread gives its own Gaps.
struct GapTask {
  DeviceArray output, expected;
  long count;
  Bounds bounds;
  Gaps* gaps;
};

// Nearly every gap is below both the least bound and the worst so far, and so needs no closer look.
HONE_EITHER_SIDE void note_gap(Gaps& gaps, const Bounds& bounds, long index, double value,
                               double expected) {
  const double gap = value > expected ? value - expected : expected - value;
  ++gaps.count;
  if (gap <= bounds.most || (gap <= gaps.worst && gap <= bounds.tolerance * bounds.typical)) return;
  // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
  if (value == expected || (value != value && expected != expected)) return;
  if (bounds.tolerance == 0 || !(gap < 0x1p1000)) {
    if (gaps.wrong < 0) gaps.wrong = index;
    return;
  }
  const double size = expected < 0 ? -expected : expected;
  const double over =
      (gap - bounds.last_rounding * size) / (bounds.tolerance * (bounds.typical + size));
  if (gap > gaps.worst) gaps.worst = gap;
  if (over <= gaps.widening) return;
  gaps.widening = over;
  gaps.stray = index;
}

HONE_EITHER_SIDE void join_gaps(Gaps& all, const Gaps& part) {
  all.count += part.count;
  if (all.wrong < 0) all.wrong = part.wrong;
  if (part.worst > all.worst) all.worst = part.worst;
  if (part.widening <= all.widening) return;
  all.widening = part.widening;
  all.stray = part.stray;
}

}  // namespace hone
