#include "kernels/cuda/hopper/tensor_maps.h"

#include <algorithm>
#include <ranges>

namespace hone::cuda {
namespace {

constexpr int64_t kLongestStep = 8;
constexpr int64_t kLargestStrideBytes = int64_t{1} << 40;
constexpr int64_t kStripWords = 32;  // This is as in gpu/device/stages.h.

// The rows of a pointwise convolution are a plain matrix.
int64_t window_axes(const gpu::Convolution& op) {
  if (op.conv.is_pointwise()) return 0;
  return op.depth == Axis{} ? 2 : 3;
}

// The last window's corner lies so far after the last pixel, or less than a stride before that.
int64_t upper_corner(const Axis& axis) { return axis.pad_after - (axis.reach() - 1); }

// An axis of one entry needs a valid stride all the same.
Shape strides_in_bytes(Shape words) {
  for (int64_t& stride : words) stride = std::max<int64_t>(stride, 4) * kWordBytes;
  return words;
}

TensorMap input_map(const gpu::Convolution& op, const gpu::Blueprint& blueprint) {
  const int64_t words = op.conv.groups * blueprint.number("GROUP_WORDS");
  const int64_t image = blueprint.number("IMAGE_WORDS");
  TensorMap map{.offset = blueprint.number("INPUT_AT") * kWordBytes,
                .sizes = {words},
                .strides = {blueprint.number("PIXEL_WORDS")},
                .box = {blueprint.number("DEPTH_BLOCK"), blueprint.number("BLOCK_ROWS")}};
  if (window_axes(op) == 0) {
    map.sizes = {words, blueprint.number("ROWS"), op.batch, 1};
    map.strides =
        strides_in_bytes({map.strides[0], op.conv.n * image, op.batch * op.conv.n * image});
    map.box.resize(4, 1);
    return map;
  }
  for (const Axis& axis : op.conv.axes | std::views::reverse | std::views::take(window_axes(op))) {
    map.sizes.push_back(axis.in);
    map.strides.push_back(map.strides.back() * axis.in);
    map.steps.push_back(axis.stride);
    map.lower.push_back(-axis.pad_before);
    map.upper.push_back(upper_corner(axis));
  }
  map.sizes.push_back(op.conv.n);
  map.strides = strides_in_bytes(map.strides);
  return map;
}

TensorMap weights_map(const gpu::Convolution& op, const gpu::Blueprint& blueprint) {
  const int64_t line = blueprint.number("COLUMN_WORDS");
  const int64_t matrix = op.batch > 1 ? blueprint.number("BATCH_WORDS") : op.group_out * line;
  const int64_t depth = blueprint.number("DEPTH_BLOCK");
  if (blueprint.number("READS_KN") != 0) {
    return {.position = 1,
            .sizes = {op.group_out / 2, 1, op.group_in, op.batch},
            .strides = strides_in_bytes({line, line, op.batch > 1 ? matrix : op.group_in * line}),
            .box = {kStripWords, 1, 2 * depth, 1}};
  }
  const int64_t words = blueprint.number("GROUP_WORDS");
  return {.position = 1,
          .sizes = {words, op.conv.taps(), op.group_out, op.batch * op.conv.groups},
          .strides = strides_in_bytes({words, line, matrix}),
          .box = {depth, 1, blueprint.number("BLOCK_COLUMNS") / blueprint.number("CLUSTER"), 1}};
}

}  // namespace

// The engine's coordinates have 32 bits, and the corners and taps of all axes share 16.
bool has_tensor_maps(const gpu::Convolution& op) {
  const int64_t values = window_axes(op) == 3 ? 32 : 256;
  const auto fits = [&](const Axis& axis) {
    return axis.stride <= kLongestStep && axis.reach() <= values && axis.pad_before <= values / 2 &&
           upper_corner(axis) >= -values / 2 && upper_corner(axis) < values / 2;
  };
  return !op.conv.transposed && std::ranges::all_of(op.conv.axes, fits) &&
         op.conv.n * op.conv.in_pixels() < INT32_MAX &&
         op.batch * op.conv.n * op.in_pitch.whole < kLargestStrideBytes / 64;
}

std::vector<TensorMap> tensor_maps_for(gpu::Blueprint& blueprint) {
  const gpu::Convolution op(blueprint.workload());
  blueprint.constants["WINDOW_AXES"] = window_axes(op);
  std::vector<TensorMap> maps = {input_map(op, blueprint), weights_map(op, blueprint)};
  for (TensorMap& map : maps) map.rounds_to_tf32 = blueprint.workload().dtype.is_tf32;
  return maps;
}

}  // namespace hone::cuda
