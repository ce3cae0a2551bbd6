#include "kernels/cpu/winograd/family.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/cpu/blueprint.h"
#include "kernels/space/lines.h"
#include "kernels/winograd/patches.h"

namespace hone::cpu {
namespace {

constexpr std::array<int64_t, 7> kTiles = {2, 3, 4, 5, 6, 7, 8};
constexpr std::array kFilters = {"early", "late"};
// A patch that would err too much as a square can be shorter than it is wide.
constexpr int64_t kLeastOblong = 7;
constexpr int64_t kMostShorter = 2;
constexpr int64_t kTraitWords = 4;  // This is the size of FilterTraits.
// A group that shares its vector has at most so many. Each is a shuffle.
constexpr int64_t kMostSharedInputs = 16;

// The ways to treat the first of three axes. They differ only where it and another have taps.
std::vector<KnobValue> depth_values(const Conv& conv) {
  const Axis depth = conv.in_three_dimensions().axes[0];
  if (depth.filter == 1 || depth.filter == conv.taps() || depth.stride > 1 || depth.dilation > 1)
    return {"transformed"};
  return {"transformed", "direct"};
}

// The most groups that fit one vector and divide the others evenly.
int64_t groups_in_set(const Lines& shape, int64_t lanes) {
  int64_t count =
      shape.group_in <= kMostSharedInputs ? std::max<int64_t>(1, lanes / shape.group_out) : 1;
  while (shape.conv.groups % count != 0) --count;
  return count;
}

// An odd number of cache lines, so that the points of a patch fall into different cache sets.
int64_t point_stride(int64_t words) { return (ceil_div(words, 16) | 1) * 16; }

// A convolution as device.cc sees it, under the knobs that are Winograd's own.
struct WinogradPlan : Lines {
  WinogradPlan(const Workload& workload, const Target& target, const Config& config)
      : Lines(workload.get<Conv>()),
        arithmetic(Arithmetic::plain(workload, isa_named(target.isa), 2)),
        lanes(isa_named(target.isa).lanes),
        direct_taps(to_text(config.at("depth")) == "direct" ? depth.filter : 1),
        sets(conv.groups / (has_floats() ? groups_in_set(*this, lanes) : 1)),
        steps(direct_taps * arithmetic.words(group_in)),
        patches(workload, config, direct_taps > 1),
        run(direct_taps > 1 ? conv.out(depth) : patches.count),
        is_late(to_text(config.at("filters")) == "late") {
    if (sets == conv.groups)
      arithmetic.holds_rows = isa_named(target.isa).architecture == Architecture::aarch64;
    if (sets != conv.groups) arithmetic.spare_registers = direct_taps - 1;
    if (is_late) {
      arithmetic.holds_rows = false;
      arithmetic.spare_registers = width.filter - 1;
    }
  }

  int64_t span_across() const { return patches.along[2].span(); }

  bool has_floats() const { return arithmetic.product == Product::floats; }

  bool is_possible(const Workload& workload, const Target& target) const {
    if (!has_floats()) return !is_late && patches.is_exact_in_integers(workload);
    return !is_late ||
           (sets == conv.groups && depth.filter == 1 && patches.phases == 1 &&
            span_across() + arithmetic.spare_registers < isa_named(target.isa).registers / 2);
  }

  Tiler tiler(const Target& target) const {
    return {{.rows = run,
             .runs = patches.count / run,
             .columns = conv.k / sets,
             .groups = sets,
             .macs = Workload{conv}.macs(),
             .spanning = true,
             .most_vectors = is_late ? 1 : Grid().most_vectors,
             .most_prefetch = sets == conv.groups ? 1 : 0,
             .sums_each = is_late ? span_across() : 1},
            target,
            arithmetic};
  }

  // Says how many phases share a vector of inputs; see patches.h.
  int64_t joined_phases() const {
    const int64_t across = std::min(width.stride, width.filter);
    for (const int64_t count : {across * std::min(height.stride, height.filter), across}) {
      if (has_floats() && conv.groups == 1 && conv.in_pitch == 0 && count * conv.c <= lanes)
        return count;
    }
    return 1;
  }

  int64_t weight_words() const {
    return sets * (is_late ? conv.taps() : patches.products) * steps *
           round_up(conv.k / sets, lanes);
  }

  // Early filters of floats are followed by the plain ones; see plain_weights.h.
  int64_t plain_at() const { return is_late ? 0 : weight_words(); }
  int64_t packed_words() const {
    if (!has_floats()) return weight_words();
    return plain_at() + sets * conv.taps() * group_in * round_up(conv.k / sets, lanes) +
           kTraitWords;
  }

  // It takes so long to bring a vector of inputs to all points, or one of outputs back.
  double transform_cycles() const {
    double each = 1;
    for (const WinogradMatrices& axis : patches.along) {
      // The usual spans have their points in opposite pairs.
      const int64_t span = axis.span();
      if (span > 1) each += static_cast<double>(span) * (span == 4 || span == 8 ? 0.3 : 0.4);
    }
    return each * static_cast<double>(patches.points);
  }

  Arithmetic arithmetic;
  int64_t lanes;
  int64_t direct_taps;
  int64_t sets;
  int64_t steps;  // A point's reduction has so many in one phase.
  Patches patches;
  int64_t run;
  bool is_late;  // See late_products.h.
};

// The values of the knobs that shape a WinogradPlan, each set with its positions in those knobs.
struct Variants {
  Variants(const Workload& workload, const Target& target) {
    const Lines shape(workload.get<Conv>());
    const std::vector<KnobValue> depths = depth_values(shape.conv);
    const bool has_floats = is_float(workload.dtype.input);
    const bool has_oblongs = has_floats && shape.height.filter > shape.height.stride &&
                             shape.width.filter > shape.width.stride;
    const Knob points = has_floats ? points_knob() : Knob{"points", {name(PointSet::classic)}};
    for (const int64_t filters : {0, 1}) {
      for (int64_t depth = 0; depth < std::ssize(depths); ++depth) {
        for (const int64_t tile : kTiles) {
          const bool is_oblong = tile >= kLeastOblong && filters == 0 && has_oblongs;
          for (int64_t shorter = 0; shorter <= (is_oblong ? kMostShorter : 0); ++shorter) {
            const Config own = {{"tile", tile},
                                {"shorter", shorter},
                                {"depth", depths[depth]},
                                {"filters", kFilters[filters]},
                                {"points", points.values[0]}};
            WinogradPlan plan(workload, target, own);
            if (plan.is_possible(workload, target))
              all.push_back({{tile, shorter, depth, filters}, own, std::move(plan)});
          }
        }
      }
    }
    knobs = {
        number_knob("tile", {kTiles.begin(), kTiles.end()}),
        has_oblongs ? number_knob("shorter", {0, 1, kMostShorter}) : number_knob("shorter", {0}),
        {"depth", depths},
        {"filters", {kFilters.begin(), kFilters.begin() + (all.back().plan.is_late ? 2 : 1)}},
        points};
  }

  struct Variant {
    std::vector<int64_t> values;
    Config config;
    WinogradPlan plan;
  };
  std::vector<Variant> all;
  std::vector<Knob> knobs;
};

// Estimates the slowest thread's time in the products.
double product_cycles(const WinogradPlan& plan, const Tiler& tiler, const Tiling& tiling) {
  const Patches& patches = plan.patches;
  if (!plan.is_late) {
    return tiler.cycles_per_step(tiling) *
           static_cast<double>(patches.products * plan.steps + patches.points * 4);
  }
  // Each product has a load of its own, and each tile transforms the filters anew.
  const int64_t steps = tiler.own_row_units(tiling) * tiler.own_panels(tiling) * plan.steps;
  const int64_t filtering = std::max<int64_t>(2, plan.conv.taps() / 4);
  return 0.6 * static_cast<double>(steps * patches.points * (tiling.rows_per_tile + filtering));
}

Guess guess_for(const Workload& workload, const Target& target, const WinogradPlan& plan,
                Tiling tiling) {
  const Conv& conv = plan.conv;
  const Tiler tiler = plan.tiler(target);
  const int64_t weight_words = plan.weight_words() / tiling.column_threads;
  const bool weights_stay = weight_words * 4 < target.l2_bytes * 2 / 3;

  // A block of narrow sets fills two cache lines of each pixel.
  if (plan.sets > 1)
    tiling.column_block =
        ceil_div(std::max<int64_t>(32, conv.k / plan.sets), tiler.panel_columns(tiling));
  const int64_t columns = tiling.column_block * tiler.panel_columns(tiling);
  const int64_t inputs = std::min(conv.c, ceil_div(columns, plan.group_out) * plan.group_in);
  // Weights that fit L2 stay there beside small blocks. Others pass once for each block, so the
  // blocks are as large as L2 allows.
  const int64_t tile_bytes = plan.patches.points * tiling.rows_per_tile *
                             (plan.arithmetic.words(inputs) * plan.patches.phases + columns) * 4;
  const int64_t room = weights_stay ? target.l2_bytes / 4 : target.l2_bytes * 3 / 4;
  tiling.row_block = std::max<int64_t>(1, room / tile_bytes);
  tiling.unroll = 2;
  tiling.prefetch = !weights_stay;

  const int64_t passes = weights_stay ? 0 : ceil_div(tiler.own_row_units(tiling), tiling.row_block);
  // Weights beyond a core's usual share of the last cache come from memory, at a third of its rate.
  constexpr int64_t kBytesInLastCache = 12 << 20;
  const double words_each_cycle =
      (plan.weight_words() * 4 > kBytesInLastCache ? 4.0 / 3 : 4) * (is_zen4(target) ? 2 : 1);
  const double streaming = static_cast<double>(passes * weight_words) / words_each_cycle;
  const double products = product_cycles(plan, tiler, tiling);
  const int64_t vectors = ceil_div(plan.arithmetic.words(conv.c),
                                   plan.lanes * std::min(plan.sets, tiling.column_threads)) *
                              plan.patches.phases / plan.joined_phases() +
                          ceil_div(conv.k, plan.lanes * tiling.column_threads);
  double transforms =
      static_cast<double>(ceil_div(plan.patches.count, tiling.row_threads) * vectors) *
      plan.transform_cycles();
  if (tile_bytes > target.l2_bytes) transforms *= 2;
  if (workload.weights == Weights::dynamic) transforms += static_cast<double>(weight_words * 2);
  return {tiler.config(tiling), std::max(products, streaming) +
                                    0.25 * std::min(products, streaming) + transforms +
                                    fork_cycles(tiling) + transpose_cycles(workload, tiling)};
}

class WinogradFamily : public ProductFamily {
 public:
  std::string name() const override { return "winograd"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    if (auto needed = winograd_refusal(workload, Spacing::any)) return needed;
    if (workload.dtype == DataType::b1) return "a dtype other than b1";
    if (is_float(workload.dtype.input)) return std::nullopt;
    const Conv& conv = workload.get<Conv>();
    if (conv.groups > 1 && conv.c / conv.groups % 2 != 0)
      return "floats, or an even number of input channels in each group";
    const Patches smallest(workload,
                           {{"tile", kTiles[0]}, {"points", hone::name(PointSet::classic)}},
                           depth_values(conv).size() > 1);
    if (!smallest.is_exact_in_integers(workload))
      return "floats, or a smaller filter or fewer channels, for its integers to stay exact";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const Variants variants(workload, target);
    Tiler::Variants tilers;
    for (const auto& [values, own, plan] : variants.all) tilers.emplace(values, plan.tiler(target));
    return Tiler::space(variants.knobs, {"tile", "shorter", "depth", "filters"}, tilers);
  }

  // A tile is worth a guess only if it looks about as fast as every more exact one.
  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    std::vector<Guess> guesses;
    double to_match = HUGE_VAL;
    const Variants variants(workload, target);
    for (const auto& [values, own, plan] : variants.all) {
      if (values[0] == kTiles[0]) to_match = HUGE_VAL;
      std::vector<Guess> of_tile;
      for (const Tiling& tiling : plan.tiler(target).candidates()) {
        of_tile.push_back(guess_for(workload, target, plan, tiling));
        of_tile.back().config.insert(own.begin(), own.end());
      }
      of_tile = fastest(of_tile, 2);
      if (of_tile[0].cycles > (values[1] > 0 ? 1.05 : 1.25) * to_match) continue;
      if (values[0] < kLeastOblong) to_match = std::min(to_match, of_tile[0].cycles);
      guesses.insert(guesses.end(), of_tile.begin(), of_tile.end());
    }
    return guesses;
  }

  double expected_error(const Workload& workload, const Target& target,
                        const Config& config) const override {
    const WinogradPlan plan(workload, target, config);
    return plan.patches.expected_error(workload, plan.steps * plan.patches.phases);
  }

  double saving() const override { return kWinogradSaving; }
  bool has_plain_sums() const override { return false; }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const WinogradPlan plan(workload, target, config);
    const Conv& conv = plan.conv;
    const Tiler tiler = plan.tiler(target);
    const Tiling tiling = tiler.balanced(Tiling::of(config));
    // This is how many runs of `length` a block of `size` can meet.
    const auto met = [](int64_t size, int64_t length) { return ceil_div(size - 1, length) + 1; };
    const int64_t rows = tiling.row_block * tiling.rows_per_tile;
    const int64_t slots =
        rows +
        (plan.direct_taps - 1) * met(tiling.row_block, ceil_div(plan.run, tiling.rows_per_tile));
    const int64_t sets = std::min(
        plan.sets,
        met(tiling.column_block, ceil_div(conv.k / plan.sets, tiler.panel_columns(tiling))));
    const int64_t joined = plan.joined_phases();
    const int64_t v_vectors =
        round_up(plan.arithmetic.words(sets * conv.c / plan.sets), plan.lanes);
    const int64_t v_phase = joined > 1 ? conv.c : v_vectors;
    const int64_t v_patch =
        spread_stride(round_up((plan.patches.phases - joined) * v_phase + v_vectors, plan.lanes));
    const int64_t m_patch = tiling.column_block * tiler.panel_columns(tiling);
    const int64_t v_point = point_stride(slots * v_patch);
    const int64_t m_point = point_stride(rows * m_patch);
    int64_t divisor = 1;
    for (const WinogradMatrices& axis : plan.patches.along) divisor *= axis.divisor;
    std::map<std::string, Constant> constants = {{"SETS", plan.sets},
                                                 {"DIVISOR", divisor},
                                                 {"LATE_FILTERS", plan.is_late},
                                                 {"DIRECT_TAPS", plan.direct_taps},
                                                 {"JOINED_PHASES", joined},
                                                 {"V_PHASE_STRIDE", v_phase},
                                                 {"V_PATCH_STRIDE", v_patch},
                                                 {"V_POINT_STRIDE", v_point},
                                                 {"M_PATCH_STRIDE", m_patch},
                                                 {"M_POINT_STRIDE", m_point},
                                                 {"M_AT", plan.patches.points * v_point}};
    const int64_t verdicts_at = plan.patches.points * (v_point + m_point);
    const int64_t verdict_words = 2 * plan.patches.along[0].tile;
    const int64_t floors_at = verdicts_at + rows * sets * verdict_words;
    plan.patches.add_to(constants);
    if (plan.has_floats()) plan.patches.add_guard(workload, constants);
    constants.insert({{"GUARDED", 0},
                      {"DYNAMIC", workload.weights == Weights::dynamic},
                      {"PLAIN_AT", plan.plain_at()},
                      {"VERDICTS_AT", verdicts_at},
                      {"VERDICT_WORDS", verdict_words},
                      {"FLOORS_AT", floors_at}});
    return make_program(workload, target,
                        {.main_file = "kernels/cpu/winograd/device.cc",
                         .arithmetic = plan.arithmetic,
                         .tiling = tiling,
                         .tasks = tiler.tasks(tiling),
                         .constants = constants,
                         .weight_words = plan.packed_words(),
                         .scratch_words = floors_at + rows});
  }
};

}  // namespace

const Family& winograd_family() {
  static const WinogradFamily family;
  return family;
}

}  // namespace hone::cpu
