#include "kernels/cpu/direct/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"
#include "kernels/space/lines.h"

namespace hone::cpu {
namespace {

// Gives the first pixel of a line whose window is not all padding, and how many such there are.
std::pair<int64_t, int64_t> live_pixels_of(const Lines& lines) {
  const Axis& width = lines.width;
  const int64_t first =
      ceil_div(std::max<int64_t>(0, width.pad_before - width.reach() + 1), width.stride);
  const int64_t end =
      std::min(lines.phase_pixels, (width.in - 1 + width.pad_before) / width.stride + 1);
  if (lines.conv.transposed || end <= first) return {0, lines.phase_pixels};
  return {first, end - first};
}

// A convolution as device.cc sees it.
struct DirectPlan : Lines {
  DirectPlan(const Workload& workload, const Target& target, int64_t depth_lanes = 1)
      : Lines(workload.get<Conv>()),
        first_live(live_pixels_of(*this).first),
        live_pixels(live_pixels_of(*this).second),
        arithmetic(Arithmetic::densest(workload, isa_named(target.isa)).with(depth_lanes)),
        tiler({.rows = live_pixels,
               .runs = conv.n * conv.out(depth),
               .lines = cuts_lines() ? 0 : conv.out(height),
               .columns = group_out,
               .groups = conv.groups,
               .macs = workload.macs(),
               .most_prefetch = kNextTile,
               .ends_slowly = !workload.epilogue.keeps_integers()},
              target, arithmetic),
        group_words(arithmetic.words(group_in)) {
    int64_t lowest = first_live * width.stride - width.pad_before;
    int64_t highest = lowest + (live_pixels - 1) * width.stride + width.reach() - 1;
    if (conv.transposed) {
      lowest = (width.pad_before - (width.reach() - 1)) / width.stride;
      highest = (phase_pixels * phases - 1 + width.pad_before) / width.stride;
    }
    margin = std::max<int64_t>(0, -lowest);
    line_pixels = margin + std::max(width.in, highest + 1);
  }

  bool cuts_lines() const { return conv.out(height) == 1; }

  // Gives the pixels of a line that are copied for a block of so many tiles, margins included.
  int64_t band_pixels(const Tiling& tiling) const {
    const int64_t step = conv.transposed ? 1 : width.stride;
    const int64_t others = live_pixels - tiling.row_block * tiling.rows_per_tile;
    return line_pixels - (cuts_lines() ? std::max<int64_t>(0, others) * step : 0);
  }

  // Narrow groups are copied together, so that whole cache lines are read.
  int64_t band_groups() const {
    constexpr int64_t kMostWords = 64;
    int64_t groups =
        group_in % arithmetic.per_word == 0 ? std::max<int64_t>(1, kMostWords / group_words) : 1;
    while (conv.groups % groups != 0) --groups;
    return groups;
  }

  bool needs_copy() const {
    return line_pixels > width.in || !arithmetic.reads_in_place(group_in) ||
           !arithmetic.reads_in_place(conv.input_pitch());
  }

  std::vector<int64_t> depth_lanes() const {
    return depth_lane_counts(arithmetic, tiler.lanes(), group_out, group_words);
  }

  // The most input lines that `lines` output lines read in one plane.
  int64_t band_lines(int64_t lines) const {
    return std::min(height.in, conv.transposed ? (lines + height.reach() - 2) / height.stride + 2
                                               : (lines - 1) * height.stride + height.reach());
  }

  int64_t first_live;
  int64_t live_pixels;
  Arithmetic arithmetic;
  Tiler tiler;
  int64_t group_words;
  int64_t margin = 0;       // Zero pixels that tiles read before a line.
  int64_t line_pixels = 0;  // This counts both margins.
};

void add_guesses(const Workload& workload, const Target& target, const DirectPlan& plan,
                 std::vector<Guess>& guesses) {
  const Conv& conv = plan.conv;
  const Tiler& tiler = plan.tiler;
  const int64_t steps = conv.taps() * plan.group_words;
  const int64_t pixel_words = conv.groups * plan.group_words;
  const int64_t line_bytes =
      plan.line_pixels * plan.band_groups() * plan.group_words * plan.depth.filter * 4;
  const int64_t row_words =
      plan.arithmetic.words(conv.input_pitch()) * (conv.transposed ? 1 : plan.width.stride);
  for (Tiling tiling : tiler.candidates_for(steps, plan.needs_copy() ? 0 : row_words)) {
    // A band of the input fills a third of L2, and so may a panel's block of weights.
    const int64_t room = target.l2_bytes / 3;
    const int64_t unit_bytes =
        plan.cuts_lines()
            ? line_bytes * plan.height.filter / ceil_div(plan.live_pixels, tiling.rows_per_tile)
            : line_bytes * plan.height.stride;
    tiling.row_block = std::max<int64_t>(1, room / std::max<int64_t>(1, unit_bytes));
    const int64_t panel_bytes = steps * tiler.panel_columns(tiling) * plan.arithmetic.weight_bytes;
    tiling.column_block = std::max<int64_t>(1, room / 8 / panel_bytes);
    tiling.unroll = 2;
    if (4 * conv.n * conv.out_pixels() * conv.k > 4 * target.l2_bytes) tiling.prefetch = kNextTile;
    if (steps * conv.k * plan.arithmetic.weight_bytes > target.l2_bytes / 2)
      tiling.prefetch = kNextBlock;
    Config config = tiler.config(tiling);
    config["depth_block"] = plan.group_words / ceil_div(panel_bytes, room);
    config["depth_lanes"] = plan.arithmetic.depth_lanes;
    config["loop_order"] = "rows_outer";
    config["copy_input"] = plan.needs_copy();

    const int64_t words = steps * conv.k / tiling.column_threads +
                          conv.n * conv.in_pixels() * pixel_words / tiling.row_threads;
    // Starting a tap costs about as much as a step.
    const int64_t along = plan.arithmetic.depth_lanes;
    const double steps_per_tile =
        tiler.steps_of_tile(tiling,
                            plan.taps_met() * (round_up(plan.group_words, along) +
                                               (conv.groups > 1 || along > 1 ? along : 0)),
                            8);
    // A tile of one vector loads an input for each product, and each is from another cache line.
    const double loading = tiling.vectors_per_tile == 1 && conv.groups > 1 ? 1.3 : 1;
    guesses.push_back({config, tiler.cycles_per_step(tiling) * steps_per_tile * loading +
                                   static_cast<double>(words) / 16 + fork_cycles(tiling) +
                                   transpose_cycles(workload, tiling)});
  }
}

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
    Tiler::Variants tilers;
    for (const int64_t along : plan.depth_lanes())
      tilers.emplace(std::vector{along}, DirectPlan(workload, target, along).tiler);
    return Tiler::space({number_knob("depth_lanes", plan.depth_lanes()),
                         depth_knob(workload, 16, plan.group_words, plan.conv.taps()),
                         loop_order_knob(), copy_knob(plan.needs_copy())},
                        {"depth_lanes"}, tilers);
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    std::vector<Guess> guesses;
    for (const int64_t along : DirectPlan(workload, target).depth_lanes())
      add_guesses(workload, target, DirectPlan(workload, target, along), guesses);
    guesses = fastest(guesses, 4);
    vary_first(
        guesses,
        {{"prefetch", number(guesses[0].config, "prefetch") == kNothing ? kNextTile : kNothing}});
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const DirectPlan plan(workload, target, number(config, "depth_lanes"));
    const Conv& conv = plan.conv;
    const Tiling tiling = plan.tiler.balanced(Tiling::of(config));
    const bool copy = number(config, "copy_input") != 0;
    const int64_t pixel_stride = copy ? spread_stride(plan.band_groups() * plan.group_words)
                                      : plan.arithmetic.words(conv.input_pitch());
    const int64_t band_lines = plan.band_lines(plan.cuts_lines() ? 1 : tiling.row_block);
    const int64_t line_pixels = copy ? plan.band_pixels(tiling) : plan.width.in;
    // The list of taps has two addresses for each.
    const int64_t list_words = round_up(4 * conv.taps(), 16);
    const int64_t band_words = plan.depth.filter * band_lines * line_pixels * pixel_stride;
    const int64_t panel_rows =
        conv.taps() * (round_up(plan.group_words, plan.arithmetic.depth_lanes) +
                       (plan.arithmetic.has_offsets ? 1 : 0));
    // The offsets of a narrow panel are loaded as a whole vector.
    const int64_t slack = plan.arithmetic.has_offsets ? isa_named(target.isa).lanes : 0;
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/direct/device.cc",
         .arithmetic = plan.arithmetic,
         .tiling = tiling,
         .tasks = plan.tiler.tasks(tiling),
         .constants = {{"DEPTH_BLOCK", even_depth(plan.group_words, number(config, "depth_block"))},
                       {"ROWS_OUTER", rows_are_outer(config)},
                       {"COPY_INPUT", copy},
                       {"FIRST_LIVE", plan.first_live},
                       {"LIVE_PIXELS", plan.live_pixels},
                       {"BAND_GROUPS", plan.band_groups()},
                       {"MARGIN", plan.margin},
                       {"LINE_PIXELS", line_pixels},
                       {"BAND_AT", list_words},
                       {"PIXEL_STRIDE", pixel_stride},
                       {"BAND_LINES", band_lines}},
         .weight_words =
             conv.groups * panel_rows * round_up(plan.group_out, plan.tiler.lanes()) + slack,
         .scratch_words = list_words + (copy ? band_words : 0)});
  }
};

}  // namespace

const Family& direct_family() {
  static const DirectFamily family;
  return family;
}

}  // namespace hone::cpu
