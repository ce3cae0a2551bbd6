// Max pooling on one to three axes. See docs/workloads.md.
#pragma once

#include "schema/ops/conv.h"

namespace hone {

struct MaxPool {
  static const Operator& op();

  int64_t n = 1;
  int64_t c = 1;
  Axes axes;
  Layout layout = Layout::nhwc;

  // Gives the depthwise convolution whose outputs read the same windows.
  Conv windows() const {
    return {.n = n, .c = c, .k = c, .groups = c, .axes = axes, .layout = layout};
  }

  bool operator==(const MaxPool&) const = default;
};

}  // namespace hone
