#include "kernels/cpu/direct/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"

namespace hone::cpu {
namespace {

// A convolution as device.cc sees it: on three axes, in lines along the last.
struct Geometry {
  explicit Geometry(const Workload& workload)
      : conv(workload.conv()->in_three_dimensions()),
        depth(conv.axes[0]),
        height(conv.axes[1]),
        width(conv.axes[2]),
        phases(conv.transposed ? width.stride : 1),
        phase_pixels(ceil_div(conv.out(width), phases)) {
    int64_t lowest = -width.pad_before;
    int64_t highest = lowest + (phase_pixels - 1) * width.stride + width.reach() - 1;
    if (conv.transposed) {
      lowest = (width.pad_before - (width.reach() - 1)) / width.stride;
      highest = (phase_pixels * phases - 1 + width.pad_before) / width.stride;
    }
    margin = std::max<int64_t>(0, -lowest);
    line_pixels = margin + std::max(width.in, highest + 1);
  }

  bool needs_margins() const { return line_pixels > width.in; }

  // The most input lines that `lines` output lines read in one plane.
  int64_t band_lines(int64_t lines) const {
    return std::min(height.in, conv.transposed ? (lines + height.reach() - 2) / height.stride + 2
                                               : (lines - 1) * height.stride + height.reach());
  }

  Tiler tiler(const Target& target) const {
    return {{.rows = phase_pixels,
             .runs = conv.n * conv.out(depth),
             .lines = conv.out(height),
             .columns = conv.k / conv.groups,
             .groups = conv.groups,
             .macs = Workload{conv}.macs()},
            target};
  }

  Conv conv;
  Axis depth;
  Axis height;
  Axis width;
  int64_t phases;
  int64_t phase_pixels;
  int64_t margin = 0;       // Zero pixels that tiles read before a line.
  int64_t line_pixels = 0;  // With both margins.
};

class DirectFamily : public Family {
 public:
  std::string name() const override { return "direct"; }
  Backend backend() const override { return Backend::cpu; }

  std::optional<std::string> refusal(const Workload& workload) const override {
    if (workload.dtype != DataType::f32) return "dtype=f32";
    if (workload.conv() == nullptr) return "a conv or a deconv";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const Geometry shape(workload);
    return shape.tiler(target).space(
        {number_knob("depth_block", ladder(16, shape.conv.c / shape.conv.groups)),
         loop_order_knob(),
         shape.needs_margins() ? number_knob("copy_input", {1})
                               : number_knob("copy_input", {0, 1})});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const Geometry shape(workload);
    const Conv& conv = shape.conv;
    const Tiler tiler = shape.tiler(target);
    const int64_t steps = workload.reduction_length();
    const int64_t line_bytes = shape.line_pixels * conv.c * shape.depth.filter * 4;
    std::vector<Guess> guesses;
    for (Tiling tiling : tiler.candidates()) {
      // A band of the input fills a third of L2, and so may a panel's block of weights.
      const int64_t room = target.l2_bytes / 3;
      tiling.row_block = std::max<int64_t>(1, room / line_bytes / shape.height.stride);
      const int64_t panel_bytes = steps * tiler.panel_columns(tiling) * 4;
      tiling.column_block = std::max<int64_t>(1, room / 8 / panel_bytes);
      tiling.unroll = 2;
      tiling.prefetch = steps * conv.k * 4 > target.l2_bytes / 2;
      Config config = tiler.config(tiling);
      config["depth_block"] = conv.c / conv.groups / ceil_div(panel_bytes, room);
      config["loop_order"] = "rows_outer";
      config["copy_input"] = shape.needs_margins();

      const int64_t floats = steps * conv.k / tiling.column_threads +
                             conv.n * conv.in_pixels() * conv.c / tiling.row_threads;
      const int64_t sharing = conv.transposed ? shape.depth.stride * shape.height.stride : 1;
      const int64_t steps_per_tile = steps / sharing + 8;
      guesses.push_back(
          {config, tiler.cycles_per_step(tiling) * static_cast<double>(steps_per_tile) +
                       static_cast<double>(floats) / 16 + fork_cycles(tiling)});
    }
    return fastest(guesses, 4);
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const Geometry shape(workload);
    const Conv& conv = shape.conv;
    const Tiler tiler = shape.tiler(target);
    const Tiling tiling = tiler.balanced(Tiling::of(config));
    const bool copy = number(config, "copy_input") != 0;
    const int64_t pixel_stride = copy ? spread_stride(conv.c) : conv.c;
    const int64_t band_lines = shape.band_lines(tiling.row_block);
    const int64_t band_floats = shape.depth.filter * band_lines * shape.line_pixels * pixel_stride;
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/direct/device.cc",
         .tiling = tiling,
         .constants = {{"TRANSPOSED", conv.transposed},
                       {"DEPTH_BLOCK",
                        even_depth(conv.c / conv.groups, number(config, "depth_block"))},
                       {"ROWS_OUTER", rows_are_outer(config)},
                       {"COPY_INPUT", copy},
                       {"MARGIN", shape.margin},
                       {"LINE_PIXELS", shape.line_pixels},
                       {"PIXEL_STRIDE", pixel_stride},
                       {"BAND_LINES", band_lines}},
         .weight_floats = conv.c * conv.taps() * round_up(conv.k / conv.groups, tiler.lanes()),
         .scratch_floats = copy ? band_floats : 0});
  }
};

}  // namespace

const Family& direct_family() {
  static const DirectFamily family;
  return family;
}

}  // namespace hone::cpu
