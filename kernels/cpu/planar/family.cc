#include "kernels/cpu/planar/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"
#include "kernels/space/lines.h"

namespace hone::cpu {
namespace {

// The taps of a row, and the loads of a stride, are unrolled.
constexpr int64_t kMostFilter = 8;
constexpr int64_t kMostStride = 4;

// Inner axes that only copy their pixels make one long line, whose vectors are all full.
Conv with_long_lines(Conv conv) {
  const auto copies = [](const Axis& axis) { return axis == Axis{.in = axis.in}; };
  while (conv.axes.size() > 1 && copies(conv.axes.back()) && copies(conv.axes.end()[-2])) {
    conv.axes.end()[-2].in *= conv.axes.back().in;
    conv.axes.pop_back();
  }
  return conv;
}

// A convolution as device.cc sees it: with channels as rows, and each line a group of columns.
struct PlanarPlan : Lines {
  PlanarPlan(const Workload& workload, const Target& target)
      : Lines(with_long_lines(workload.get<Conv>())),
        arithmetic(Arithmetic::plain(workload, isa_named(target.isa))),
        tiler({.rows = group_out,
               .runs = conv.groups,
               .columns = conv.out(width),
               .groups = conv.n * conv.out(depth) * conv.out(height),
               .macs = workload.macs(),
               .spanning = true},
              target, arithmetic) {}

  Arithmetic arithmetic;
  Tiler tiler;
};

class PlanarFamily : public ProductFamily {
 public:
  std::string name() const override { return "planar"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    const Conv* conv = workload.as<Conv>();
    if (conv == nullptr || conv->transposed || conv->layout != Layout::nchw ||
        conv->changes_layout || conv->axes.back().filter > kMostFilter ||
        conv->axes.back().stride > kMostStride) {
      return fmt::format(
          "a conv from and to nchw, and on its last axis a filter of at most {} and a stride of at "
          "most {}",
          kMostFilter, kMostStride);
    }
    if (workload.dtype == DataType::b1) return "another dtype than b1";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    return PlanarPlan(workload, target).tiler.space({loop_order_knob(), copy_knob(false)});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const PlanarPlan plan(workload, target);
    const int64_t steps = reduction_length(workload);
    std::vector<Guess> guesses;
    for (Tiling tiling : plan.tiler.candidates_for(steps, 0)) {
      // A group at a time, so that few planes are in flight; its weights fill at most a third of
      // L2.
      tiling.row_block = std::clamp<int64_t>(target.l2_bytes / 12 / (steps * tiling.rows_per_tile),
                                             1, ceil_div(plan.group_out, tiling.rows_per_tile));
      tiling.column_block = plan.tiler.own_panels(tiling);
      tiling.unroll = plan.group_in <= 4 ? 4 : 1;
      tiling.prefetch = plan.group_out > 8;
      Config config = plan.tiler.config(tiling);
      config["loop_order"] = "rows_outer";
      // Loads are unaligned, and each channel is a stream of its own.
      const auto shuffles = static_cast<double>(plan.width.stride - 1) * 3;
      const double in_place = 1.15 + shuffles / static_cast<double>(tiling.rows_per_tile);
      const double copied =
          1.1 + (3 + shuffles) / static_cast<double>(tiling.row_block * tiling.rows_per_tile);
      const double loading = std::min(in_place, copied);
      config["copy_input"] = copied < in_place;
      guesses.push_back({config, plan.tiler.cycles_per_step(tiling) *
                                         plan.tiler.steps_of_tile(tiling, steps, 4) * loading +
                                     fork_cycles(tiling)});
    }
    guesses = fastest(guesses, 4);
    // Short sums leave stores as the work, and tiles of a few whole cache lines overlap theirs.
    if (plan.tiler.lanes() == 16 && steps <= 32 && number(guesses[0].config, "copy_input") != 0) {
      vary_first(guesses, {{"rows_per_tile", 4},
                           {"vectors_per_tile", 1},
                           {"row_block", ceil_div(plan.group_out, 4)},
                           {"prefetch", kNothing}});
      guesses.back().cycles *= 0.99;
    }
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const PlanarPlan plan(workload, target);
    const Tiling tiling = plan.tiler.balanced(Tiling::of(config));
    const int64_t copy = number(config, "copy_input");
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/planar/device.cc",
         .arithmetic = plan.arithmetic,
         .tiling = tiling,
         .tasks = plan.tiler.tasks(tiling),
         .constants = {{"ROWS_OUTER", rows_are_outer(config)}, {"COPY_INPUT", copy}},
         .weight_words = plan.conv.groups * round_up(plan.group_out, tiling.rows_per_tile) *
                         reduction_length(workload),
         .scratch_words = copy * reduction_length(workload) * plan.tiler.panel_columns(tiling),
         .lanes_are_pixels = true,
         .shape = plan.conv});
  }
};

}  // namespace

const Family& planar_family() {
  static const PlanarFamily family;
  return family;
}

}  // namespace hone::cpu
