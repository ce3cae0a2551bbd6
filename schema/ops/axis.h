// The spatial axes of an operator that slides a window over images, and their keys.
#pragma once

#include "schema/ops/fields.h"
#include "schema/tensor.h"

namespace hone {

// The defaults describe an axis that is not there.
struct Axis {
  int64_t in = 1;
  int64_t filter = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t output_pad = 0;

  // The dilated filter spans so many inputs.
  int64_t reach() const { return (filter - 1) * dilation + 1; }
  // Counts the windows that fit the padded input, which may be none.
  int64_t windows() const;

  bool operator==(const Axis&) const = default;
};

// An operator has one to three, the outermost first.
using Axes = std::vector<Axis>;

// Multiplies one member of each axis.
int64_t product_of(const Axes& axes, int64_t Axis::*member);
// Adds absent outer axes, so that one loop nest serves every rank.
Axes in_three_dimensions(Axes axes);

// Reads in, filter, stride, dilation, output_pad and pad, but leaves `pad=same` to its caller.
Axes parse_axes(const Fields& fields);
void add_axes(std::string& text, const Axes& axes);
Layout parse_layout(const Fields& fields, const std::string& key, Layout fallback);

inline Layout other_than(Layout layout) {
  return layout == Layout::nhwc ? Layout::nchw : Layout::nhwc;
}

// Rejects a size or a step that is out of its range.
void check_ranges(const Axis& axis);
// Rejects an axis without a window.
void check_windows(const Axis& axis);
// Pads the axis so that it has a window for each stride of its input.
void pad_to_same(Axis& axis);

// Describes an operand of `count` images, with these sizes along the axes.
Tensor images(Role role, Element element, Layout layout, int64_t count, int64_t channels,
              Shape sizes);

}  // namespace hone
