#include "kernels/cpu/sliding/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"
#include "kernels/space/lines.h"

namespace hone::cpu {
namespace {

constexpr int64_t kWidestHeldFilter = 3;
constexpr int64_t kLongestSlide = 2;
constexpr int64_t kMostLines = 4;

// A convolution as device.cc sees it. A tile's rows are lines.
struct SlidingPlan : Lines {
  SlidingPlan(const Workload& workload, const Target& target)
      : Lines(workload.get<Conv>()),
        open_pixels(ceil_div(width.filter, width.stride)),
        arithmetic(arithmetic_of(workload, target)),
        tiler({.rows = conv.out(height),
               .runs = conv.n,
               .columns = conv.k,
               .macs = workload.macs(),
               .most_rows = kMostLines,
               .most_vectors = 1,
               .most_prefetch = kNextTile,
               .holds_vectors = false,
               .sums_each = open_pixels},
              target, arithmetic) {}

  // A weight or two can come from memory at each use.
  Arithmetic arithmetic_of(const Workload& workload, const Target& target) const {
    Arithmetic plain = Arithmetic::plain(workload, isa_named(target.isa));
    plain.spare_registers += conv.taps() - 2;
    return plain;
  }

  int64_t open_pixels;
  Arithmetic arithmetic;
  Tiler tiler;
};

class SlidingFamily final : public ProductFamily {
 public:
  std::string name() const override { return "sliding"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    const Conv* conv = workload.as<Conv>();
    if (conv == nullptr || conv->transposed || conv->groups == 1 || conv->groups != conv->c ||
        conv->groups != conv->k || conv->axes.size() != 2 || !is_float(workload.dtype.input))
      return "a depthwise conv of floats on two axes";
    const auto is_small = [](const Axis& axis) {
      return axis.filter <= kWidestHeldFilter && axis.stride <= kLongestSlide && axis.dilation == 1;
    };
    if (!std::ranges::all_of(conv->axes, is_small) || conv->out(conv->axes[1]) < 2)
      return "a filter up to 3x3, a stride up to 2, no dilation, and lines of two or more pixels";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const SlidingPlan plan(workload, target);
    return plan.tiler.space(
        {number_knob("pixel_block", ladder(4, std::min<int64_t>(plan.phase_pixels, 256))),
         loop_order_knob()});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const SlidingPlan plan(workload, target);
    std::vector<Guess> guesses;
    const Conv& conv = plan.conv;
    const bool is_large = kWordBytes * conv.n * conv.in_pixels() * conv.c > target.l2_bytes;
    // A vector of channels visits few sets of L1 if its pixels are a large power of two apart. One
    // that is a part of a cache line needs that line to stay for the next.
    const int64_t apart = conv.input_pitch() * plan.width.stride;
    const bool is_narrow = plan.tiler.lanes() < 16;
    const double crowding = apart % 512 == 0 ? 3 : is_narrow ? 1.7 : 1;
    const int64_t pixels = std::min<int64_t>(plan.phase_pixels, apart % 256 == 0 ? 8
                                                                : is_narrow      ? 16
                                                                                 : 64);
    for (Tiling tiling : plan.tiler.candidates(0, 2)) {
      tiling.row_block = plan.tiler.own_row_units(tiling);
      tiling.column_block = plan.tiler.own_panels(tiling);
      tiling.prefetch = is_large ? kNextBlock : kNothing;
      Config config = plan.tiler.config(tiling);
      config["pixel_block"] = pixels;
      config["loop_order"] = "rows_outer";
      const auto inputs = static_cast<double>(plan.height.stride * plan.width.stride);
      const double each = (static_cast<double>(plan.taps_met()) / 2 + inputs / 2 +
                           6.0 / static_cast<double>(pixels * tiling.rows_per_tile)) *
                          crowding * (tiling.column_threads > 1 ? 1.05 : 1);
      const int64_t vectors =
          ceil_div(conv.n * ceil_div(conv.out(plan.height), tiling.rows_per_tile),
                   tiling.row_threads) *
          tiling.rows_per_tile * plan.phase_pixels * tiling.column_block;
      guesses.push_back({config, each * static_cast<double>(vectors) + fork_cycles(tiling) +
                                     transpose_cycles(workload, tiling)});
    }
    guesses = fastest(guesses, 2);
    vary_first(guesses, {{"prefetch", is_large ? kNothing : kNextBlock}});
    vary_first(guesses, {{"rows_per_tile", kMostLines}});
    vary_first(guesses, {{"pixel_block", 8}});
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const SlidingPlan plan(workload, target);
    const Tiling tiling = plan.tiler.balanced(Tiling::of(config));
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/sliding/device.cc",
         .arithmetic = plan.arithmetic,
         .tiling = tiling,
         .tasks = plan.tiler.tasks(tiling),
         .constants = {{"PIXEL_BLOCK",
                        even_block(plan.phase_pixels, number(config, "pixel_block"))},
                       {"ROWS_OUTER", rows_are_outer(config)}},
         .weight_words = round_up(plan.conv.k, plan.tiler.lanes()) * plan.conv.taps()});
  }
};

}  // namespace

const Family& sliding_family() {
  static const SlidingFamily family;
  return family;
}

}  // namespace hone::cpu
