// The sums of products in a GEMM or a convolution, by their definitions and in float64.
#pragma once

#include <functional>

#include "schema/elements.h"
#include "schema/ops/product/windows.h"

namespace hone {

// An operand. Each of its elements stands for `scale` times its value, less its zero point.
struct Factor {
  Element element = Element::f32;  // Any but b1.
  View bytes;
  double scale = 1;
  Values zeros = {0};  // One for all, or for weights one for each output channel.
};

// The sums of neighbouring output channels in one row of the Windows.
struct SumsOfRow {
  int64_t row;
  int64_t first_channel;
  int64_t terms;  // Each sum has so many. Padding counts as zeros, and not here.
  std::span<double> sums;
};

using TakeSums = std::function<void(const SumsOfRow&)>;

// Hands each sum to `take` once, from several threads. Their number does not change any bit.
void sum_products(const Windows& windows, const Factor& input, const Factor& weights,
                  const TakeSums& take);

// It does the same in some other way.
using SumProducts =
    std::function<void(const Windows&, const Factor&, const Factor&, const TakeSums&)>;

// Does what the operator's `evaluate` does, with these sums.
void evaluate_product(const Workload& workload, const TensorViews& inputs, const TakeOutputs& take,
                      const SumProducts& sum_products);

}  // namespace hone
