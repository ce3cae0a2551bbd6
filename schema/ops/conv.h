// Convolution on one to three axes, and its transpose. See docs/workloads.md.
#pragma once

#include "schema/ops/axis.h"
#include "schema/ops/product/operator.h"

namespace hone {

struct Conv {
  static const Operator& op();

  bool transposed = false;
  int64_t n = 1;
  int64_t c = 1;
  int64_t k = 1;
  int64_t groups = 1;
  Axes axes;
  Layout layout = Layout::nhwc;  // This is the input's.
  bool changes_layout = false;   // The output and the residual then have the other.
  // With channels last, pixels may lie further apart than their channels need. These are 0 if they
  // do not. The residual has the output's pitch.
  int64_t in_pitch = 0;
  int64_t out_pitch = 0;
  bool scales_input = false;  // Each channel of each image is first multiplied by a factor.

  int64_t input_pitch() const { return in_pitch > 0 ? in_pitch : c; }
  int64_t output_pitch() const { return out_pitch > 0 ? out_pitch : k; }
  Layout out_layout() const { return changes_layout ? other_than(layout) : layout; }
  // The size is below 1 when the output is empty.
  int64_t out(const Axis& axis) const;
  int64_t in_pixels() const { return product_of(axes, &Axis::in); }
  int64_t out_pixels() const;
  int64_t taps() const { return product_of(axes, &Axis::filter); }
  // Tells whether each output pixel reads the one input pixel at its own place.
  bool is_pointwise() const;
  // Gives the same convolution with absent outer axes added.
  Conv in_three_dimensions() const;

  bool operator==(const Conv&) const = default;
};

// Sets the padding that `pad=same` stands for.
void pad_to_same(Conv& conv);

}  // namespace hone
