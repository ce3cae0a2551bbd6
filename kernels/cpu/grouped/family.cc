#include "kernels/cpu/grouped/family.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/blueprint.h"
#include "kernels/space/lines.h"

namespace hone::cpu {
namespace {

constexpr int64_t kMostGroupIn = 16;  // Each is a shuffle of its own in the code.
constexpr int64_t kMostGroupOut = 16;
constexpr int64_t kMostHeldTaps = 7;
constexpr int64_t kHeldOfLongFilter = 4;
constexpr int64_t kInputsHeldOnArm = 8;
constexpr int64_t kMostStepOnArm = 8;

// A convolution as device.cc sees it.
struct GroupedPlan : Lines {
  GroupedPlan(const Workload& workload, const Target& target)
      : Lines(workload.get<Conv>()),
        lanes(isa_named(target.isa).lanes),
        held_taps(conv.transposed                 ? 1
                  : width.filter <= kMostHeldTaps ? width.filter
                                                  : kHeldOfLongFilter),
        held_inputs(isa_named(target.isa).architecture == Architecture::aarch64 &&
                            !conv.transposed && group_in * group_out == 1 && conv.groups >= lanes &&
                            std::max(width.dilation, width.stride) <= kMostStepOnArm
                        ? kInputsHeldOnArm
                        : 0),
        bundle_groups(std::clamp<int64_t>(lanes / group_out, 1, conv.groups)),
        bundles(ceil_div(conv.groups, bundle_groups) * ceil_div(group_out, lanes)),
        arithmetic(arithmetic_of(workload, target)),
        group_words(arithmetic.words(group_in)),
        tiler({.rows = phase_pixels,
               .runs = conv.n * conv.out(depth),
               .lines = conv.out(height),
               .columns = bundles * lanes,
               .macs = workload.macs(),
               .most_vectors = group_words == 1 && is_float(workload.dtype.input) ? 4
                               : joins_bundles(workload)                          ? 2
                                                                                  : 1,
               .most_prefetch = conv.transposed ? kNothing : kNextTile,
               .holds_vectors = false},
              target, arithmetic) {}

  Arithmetic arithmetic_of(const Workload& workload, const Target& target) const {
    Arithmetic plain =
        Arithmetic::plain(workload, isa_named(target.isa), group_in % 2 == 0 ? 2 : 1);
    plain.spare_registers += held_taps - 1 + held_inputs;
    return plain;
  }

  bool joins_bundles(const Workload& workload) const {
    return held_inputs > 0 && !is_float(workload.dtype.input) && conv.groups % lanes == 0;
  }

  // The instructions that fetch and spread the inputs of one multiply-add.
  double spreads_per_product(int64_t pixels) const {
    const int64_t windows = ceil_div(bundle_groups * group_words, lanes);
    const int64_t each = (group_words * group_out == 1 ? 0 : 2 * windows - 1) +
                         (arithmetic.converts_input ? windows : 0);
    const int64_t apart =
        std::min(held_taps, width.stride / std::gcd(width.stride, width.dilation));
    return static_cast<double>(each * ((pixels - 1) * apart + held_taps)) /
           static_cast<double>(pixels * held_taps);
  }

  int64_t lanes;
  int64_t held_taps;
  int64_t held_inputs;  // It is 0 unless arm_depthwise.h serves.
  int64_t bundle_groups;
  int64_t bundles;
  Arithmetic arithmetic;
  int64_t group_words;
  Tiler tiler;
};

class GroupedFamily : public ProductFamily {
 public:
  std::string name() const override { return "grouped"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    const Conv* conv = workload.as<Conv>();
    if (conv == nullptr || conv->groups == 1 || conv->c / conv->groups > kMostGroupIn ||
        conv->k / conv->groups > kMostGroupOut) {
      return fmt::format(
          "a conv or a deconv with several groups of at most {} input and {} output channels",
          kMostGroupIn, kMostGroupOut);
    }
    if (workload.dtype == DataType::b1) return "another dtype than b1";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    return GroupedPlan(workload, target).tiler.space({loop_order_knob()});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const GroupedPlan plan(workload, target);
    const int64_t steps = plan.taps_met() * plan.group_words;
    std::vector<Guess> guesses;
    // With a stride, few pixels are read twice, and a narrow tile walks memory most nearly in
    // order.
    const bool streams = plan.group_words == 1 && !plan.conv.transposed && plan.width.stride > 1 &&
                         plan.conv.taps() <= 9;
    const bool is_large = 4 * plan.conv.n * plan.conv.in_pixels() * plan.conv.c > target.l2_bytes;
    // Pixels that lie a multiple of this apart share few sets of L1, so a line should be read
    // whole.
    const bool is_wide = plan.lanes == 16;
    const bool crowds_cache = plan.group_words == 1 && plan.lanes >= 8 &&
                              plan.conv.input_pitch() % (16 * plan.lanes) == 0;
    // Two vectors of AVX2 read a whole cache line. Others are left to the search.
    const int64_t most_vectors = is_wide && crowds_cache                           ? 4
                                 : plan.lanes == 8 || plan.joins_bundles(workload) ? 2
                                                                                   : 1;
    const int64_t most_rows = !streams ? kMostRows : plan.lanes == 8 ? 3 : 7;
    for (Tiling tiling : plan.tiler.candidates(0, most_rows)) {
      if (tiling.vectors_per_tile > most_vectors) continue;
      // A block's weights fill a third of a small L1, and its lines an eighth of L2.
      tiling.column_block =
          std::max<int64_t>(1, 12'000 / (steps * plan.tiler.panel_columns(tiling) * 4));
      tiling.row_block = std::max<int64_t>(1, target.l2_bytes / 32 / (plan.width.in * plan.conv.c));
      if (streams) {
        tiling.row_block = is_wide ? 8 : 1;
        tiling.column_block = plan.tiler.own_panels(tiling);
        tiling.prefetch = !is_large ? kNothing : is_wide ? kNextBlock : kNextTile;
      }
      tiling.unroll = plan.group_words == 1 ? 4 : 1;
      Config config = plan.tiler.config(tiling);
      config["loop_order"] = "rows_outer";
      const double steps_per_tile =
          static_cast<double>(steps) *
              (0.9 + 0.4 * plan.spreads_per_product(tiling.rows_per_tile)) +
          4;
      // The taps of a row are loaded for each vector, and so are the pixels beyond the tile.
      const double loading = plan.group_words > 1
                                 ? 1
                                 : 1 + 0.3 * static_cast<double>(plan.held_taps) /
                                           static_cast<double>(tiling.rows_per_tile);
      const double crowding = crowds_cache && plan.held_taps <= 3
                                  ? 1 + 0.3 / static_cast<double>(tiling.vectors_per_tile)
                                  : 1;
      const double joining =
          plan.joins_bundles(workload) && tiling.vectors_per_tile == 2 ? 0.75 : 1;
      guesses.push_back({config, plan.tiler.cycles_per_step(tiling) * steps_per_tile * loading *
                                         joining * crowding *
                                         (tiling.column_threads > 1 ? 1.05 : 1) +
                                     fork_cycles(tiling) + transpose_cycles(workload, tiling)});
    }
    guesses = fastest(guesses, 3);
    vary_first(guesses,
               {{"row_block", 8}, {"column_block", plan.bundles}, {"prefetch", kNextBlock}});
    vary_first(guesses, {{"row_block", 1},
                         {"column_block", plan.bundles},
                         {"prefetch", streams && is_large && !is_wide ? kNothing : kNextTile}});
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const GroupedPlan plan(workload, target);
    const Tiling tiling = plan.tiler.balanced(Tiling::of(config));
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/grouped/device.cc",
         .arithmetic = plan.arithmetic,
         .tiling = tiling,
         .tasks = plan.tiler.tasks(tiling),
         .constants = {{"HELD_TAPS", plan.held_taps},
                       {"HELD_INPUTS", plan.held_inputs},
                       {"ROWS_OUTER", rows_are_outer(config)}},
         .weight_words = plan.bundles * plan.conv.taps() * plan.group_words * plan.lanes});
  }
};

}  // namespace

const Family& grouped_family() {
  static const GroupedFamily family;
  return family;
}

}  // namespace hone::cpu
