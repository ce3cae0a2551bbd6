#include "kernels/cpu/direct/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"
#include "kernels/space/lines.h"

namespace hone::cpu {
namespace {

// A convolution as device.cc sees it.
struct DirectPlan : Lines {
  DirectPlan(const Workload& workload, const Target& target)
      : Lines(workload.get<Conv>()),
        arithmetic(Arithmetic::densest(workload, isa_named(target.isa))),
        tiler({.rows = phase_pixels,
               .runs = conv.n * conv.out(depth),
               .lines = conv.out(height),
               .columns = group_out,
               .groups = conv.groups,
               .macs = workload.macs()},
              target, arithmetic),
        group_words(arithmetic.words(group_in)) {
    int64_t lowest = -width.pad_before;
    int64_t highest = lowest + (phase_pixels - 1) * width.stride + width.reach() - 1;
    if (conv.transposed) {
      lowest = (width.pad_before - (width.reach() - 1)) / width.stride;
      highest = (phase_pixels * phases - 1 + width.pad_before) / width.stride;
    }
    margin = std::max<int64_t>(0, -lowest);
    line_pixels = margin + std::max(width.in, highest + 1);
  }

  bool needs_copy() const {
    return line_pixels > width.in || !arithmetic.reads_in_place(group_in) ||
           !arithmetic.reads_in_place(conv.input_pitch());
  }

  // The most input lines that `lines` output lines read in one plane.
  int64_t band_lines(int64_t lines) const {
    return std::min(height.in, conv.transposed ? (lines + height.reach() - 2) / height.stride + 2
                                               : (lines - 1) * height.stride + height.reach());
  }

  Arithmetic arithmetic;
  Tiler tiler;
  int64_t group_words;
  int64_t margin = 0;       // Zero pixels that tiles read before a line.
  int64_t line_pixels = 0;  // This counts both margins.
};

class DirectFamily : public ProductFamily {
 public:
  std::string name() const override { return "direct"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    if (workload.as<Conv>() == nullptr) return "a conv or a deconv";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const DirectPlan plan(workload, target);
    return plan.tiler.space({depth_knob(workload, 16, plan.group_words, plan.conv.taps()),
                             loop_order_knob(), copy_knob(plan.needs_copy())});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const DirectPlan plan(workload, target);
    const Conv& conv = plan.conv;
    const Tiler& tiler = plan.tiler;
    const int64_t steps = conv.taps() * plan.group_words;
    const int64_t pixel_words = conv.groups * plan.group_words;
    const int64_t line_bytes = plan.line_pixels * pixel_words * plan.depth.filter * 4;
    const int64_t row_words =
        plan.arithmetic.words(conv.input_pitch()) * (conv.transposed ? 1 : plan.width.stride);
    std::vector<Guess> guesses;
    for (Tiling tiling : tiler.candidates(plan.needs_copy() ? 0 : row_words)) {
      // A band of the input fills a third of L2, and so may a panel's block of weights.
      const int64_t room = target.l2_bytes / 3;
      tiling.row_block = std::max<int64_t>(1, room / line_bytes / plan.height.stride);
      const int64_t panel_bytes =
          steps * tiler.panel_columns(tiling) * plan.arithmetic.weight_bytes;
      tiling.column_block = std::max<int64_t>(1, room / 8 / panel_bytes);
      tiling.unroll = 2;
      tiling.prefetch = steps * conv.k * plan.arithmetic.weight_bytes > target.l2_bytes / 2;
      Config config = tiler.config(tiling);
      config["depth_block"] = plan.group_words / ceil_div(panel_bytes, room);
      config["loop_order"] = "rows_outer";
      config["copy_input"] = plan.needs_copy();

      const int64_t words = steps * conv.k / tiling.column_threads +
                            conv.n * conv.in_pixels() * pixel_words / tiling.row_threads;
      // Starting a tap costs about as much as a step.
      const int64_t steps_per_tile =
          plan.taps_met() * (plan.group_words + (conv.groups > 1 ? 1 : 0)) + 8;
      guesses.push_back(
          {config, tiler.cycles_per_step(tiling) * static_cast<double>(steps_per_tile) +
                       static_cast<double>(words) / 16 + fork_cycles(tiling) +
                       transpose_cycles(workload, tiling)});
    }
    return fastest(guesses, 4);
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const DirectPlan plan(workload, target);
    const Conv& conv = plan.conv;
    const Tiling tiling = plan.tiler.balanced(Tiling::of(config));
    const bool copy = number(config, "copy_input") != 0;
    const int64_t pixel_words = conv.groups * plan.group_words;
    const int64_t pixel_stride =
        copy ? spread_stride(pixel_words) : plan.arithmetic.words(conv.input_pitch());
    const int64_t band_lines = plan.band_lines(tiling.row_block);
    const int64_t band_words = plan.depth.filter * band_lines * plan.line_pixels * pixel_stride;
    const int64_t panel_rows =
        conv.taps() * (plan.group_words + (plan.arithmetic.has_offsets ? 1 : 0));
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/direct/device.cc",
         .arithmetic = plan.arithmetic,
         .tiling = tiling,
         .tasks = plan.tiler.tasks(tiling),
         .constants = {{"DEPTH_BLOCK", even_depth(plan.group_words, number(config, "depth_block"))},
                       {"ROWS_OUTER", rows_are_outer(config)},
                       {"COPY_INPUT", copy},
                       {"MARGIN", plan.margin},
                       {"LINE_PIXELS", plan.line_pixels},
                       {"PIXEL_STRIDE", pixel_stride},
                       {"BAND_LINES", band_lines}},
         .weight_words = conv.groups * panel_rows * round_up(plan.group_out, plan.tiler.lanes()),
         .scratch_words = copy ? band_words : 0});
  }
};

}  // namespace

const Family& direct_family() {
  static const DirectFamily family;
  return family;
}

}  // namespace hone::cpu
