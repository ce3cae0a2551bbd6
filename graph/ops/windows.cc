#include "graph/ops/windows.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "schema/ops/conv.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

Shape list_of(const Node& node, const std::string& key, size_t length, int64_t least) {
  Shape list = node.integers(key).value_or(Shape(length, least));
  if (list.size() != length) reject("it has {} {}, but needs {}", list.size(), key, length);
  for (const int64_t value : list) {
    if (value < least || value > kMaxStep)
      reject("its {} must be from {} to {}, not {}", key, least, kMaxStep, value);
  }
  return list;
}

// A transposed convolution can be asked for more than it reaches, and then has zeros at the end.
void share_pad(int64_t total, bool odd_goes_after, Axis& axis) {
  if (total < 0) axis.output_pad -= total;
  total = std::max<int64_t>(total, 0);
  axis.pad_after = odd_goes_after ? total - total / 2 : total / 2;
  axis.pad_before = total - axis.pad_after;
}

}  // namespace

Axes window_axes(const Node& node, const Shape& input, const Shape& filter) {
  const size_t rank = filter.size();
  if (rank == 0 || input.size() != rank + 2)
    reject("its input of {} does not fit its filter of {}", shape_text(input), shape_text(filter));
  const Shape strides = list_of(node, "strides", rank, 1);
  const Shape dilations = list_of(node, "dilations", rank, 1);
  const Shape output_pads = list_of(node, "output_padding", rank, 0);
  const std::string mode = node.text("auto_pad", "NOTSET");
  const bool same = mode == "SAME_UPPER" || mode == "SAME_LOWER";
  if (!same && mode != "NOTSET" && mode != "VALID" && !mode.empty())
    reject("its auto_pad is '{}'", printable(mode));
  const Shape pads = same || mode == "VALID" ? Shape(2 * rank) : list_of(node, "pads", 2 * rank, 0);
  const Shape wanted = node.integers("output_shape").value_or(Shape{});
  if (!wanted.empty() && wanted.size() < rank) reject("its output_shape has too few sizes");

  std::vector<Axis> axes;
  for (size_t i = 0; i < rank; ++i) {
    Axis& axis = axes.emplace_back(Axis{input[i + 2], filter[i], strides[i], dilations[i], pads[i],
                                        pads[rank + i], output_pads[i]});
    if (axis.filter < 1 || std::max(axis.in, axis.filter) > kMaxSize)
      reject("its sizes are out of range");
    const int64_t out = wanted.empty() ? axis.in * axis.stride : wanted[wanted.size() - rank + i];
    if (out < 0) reject("its sizes are out of range");
    if (node.op == "ConvTranspose" && (same || !wanted.empty())) {
      share_pad((axis.in - 1) * axis.stride + axis.output_pad + axis.reach() - out,
                mode == "SAME_UPPER", axis);
    } else if (same) {
      share_pad(std::max<int64_t>(
                    0, (ceil_div(axis.in, axis.stride) - 1) * axis.stride + axis.reach() - axis.in),
                mode == "SAME_UPPER", axis);
    }
  }
  return axes;
}

bool is_convolution(const Node& node) {
  return node.op == "Conv" || node.op == "ConvTranspose" || node.op == "ConvInteger" ||
         node.op == "QLinearConv";
}

size_t weights_place(const Node& node) { return node.op.starts_with("QLinear") ? 3 : 1; }

Conv convolution_of(const Node& node) {
  const Shape& weights = node.shaped(weights_place(node)).shape.value();
  if (weights.size() < 3) reject("its weights have the shape {}", shape_text(weights));
  Conv conv{
      .transposed = node.op == "ConvTranspose",
      .groups = node.integer("group", 1),
      .axes = window_axes(node, node.shaped(0).shape.value(), {weights.begin() + 2, weights.end()}),
      .layout = Layout::nchw};
  const Shape& input = node.shaped(0).shape.value();
  if (conv.groups < 1 || std::max({conv.groups, weights[0], weights[1]}) > kMaxSize)
    reject("its sizes are out of range");
  conv.n = input[0];
  conv.c = weights[1] * conv.groups;
  conv.k = weights[0];
  if (conv.transposed) std::swap(conv.c, conv.k);
  if (conv.c != input[1])
    reject("its input has {} channels, but its weights are for {}", input[1], conv.c);
  return conv;
}

}  // namespace hone::graph
