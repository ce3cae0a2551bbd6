#include "kernels/cpu/gemm/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"

namespace hone::cpu {
namespace {

// Gives the units between the matrices and the rows of an operand, which is dense without a pitch.
std::pair<int64_t, int64_t> distances(const Shape& pitch, int64_t rows, int64_t columns) {
  if (pitch.empty()) return {rows * columns, columns};
  return {pitch.front(), pitch.back()};
}

bool is_scaled(const Workload& workload) { return product_of(workload).scales_input(workload); }

bool must_copy(const Workload& workload, const Gemm& gemm, const Arithmetic& arithmetic) {
  const auto fits = [&](int64_t elements) { return arithmetic.reads_in_place(elements); };
  return is_scaled(workload) || !fits(gemm.k) || !std::ranges::all_of(gemm.in_pitch, fits);
}

// Tells whether A's rows follow each other closely enough to be fetched as one run.
bool reads_long_runs(const Workload& workload, const Gemm& gemm) {
  const bool is_transposed = gemm.a == StorageA::km && workload.dtype == DataType::f32;
  return !is_transposed && distances(gemm.in_pitch, gemm.m, gemm.k).second <= 2 * gemm.k;
}

// These knobs change the matrix that the tiles cut up, or what they read.
struct Variant {
  static inline const std::vector<std::string> kKnobs = {"depth_lanes", "split_k", "copy_weights"};

  static Variant of(const Config& config) {
    return {number(config, kKnobs[0]), number(config, kKnobs[1]), number(config, kKnobs[2])};
  }
  std::vector<int64_t> values() const { return {depth_lanes, split_k, copy_weights}; }

  int64_t depth_lanes = 1;
  int64_t split_k = 1;
  int64_t copy_weights = 0;
};

// A workload as device.cc sees it.
struct GemmPlan {
  GemmPlan(const Workload& workload, const Target& target, const Variant& variant = {})
      : gemm(as_gemm(workload).value()),
        arithmetic(Arithmetic::densest(workload, isa_named(target.isa)).with(variant.depth_lanes)),
        tiler({.rows = gemm.m,
               .runs = gemm.batch * variant.split_k,
               .columns = gemm.n,
               .macs = workload.macs(),
               .most_prefetch = reads_long_runs(workload, gemm) ? kNextTile : kNextBlock,
               .ends_slowly = !workload.epilogue.keeps_integers()},
              target, arithmetic),
        steps(arithmetic.words(gemm.k)),
        // The other types have theirs transposed beforehand.
        a_transposed(gemm.a == StorageA::km && workload.dtype == DataType::f32),
        dynamic(workload.weights == Weights::dynamic) {}

  Gemm gemm;
  Arithmetic arithmetic;
  Tiler tiler;
  int64_t steps;
  bool a_transposed;
  bool dynamic;
};

// Splitting the depth helps where a thread would otherwise have few tiles.
std::vector<int64_t> depth_splits(const Workload& workload, const Target& target,
                                  const GemmPlan& plan) {
  constexpr int64_t kMostOutputsForAThread = 4096;
  constexpr int64_t kLeastSteps = 256;
  std::vector<int64_t> splits = {1};
  if (!is_float(workload.dtype.input) || transposes_output(workload) ||
      plan.gemm.batch * plan.gemm.m * plan.gemm.n > kMostOutputsForAThread * target.threads)
    return splits;
  // Blocks of the depth are whole cache lines, and each part needs one.
  for (int64_t split = 2;
       split <= target.threads && plan.steps >= split * std::max(kLeastSteps, 16 * split);
       split *= 2)
    splits.push_back(split);
  return splits;
}

std::vector<Variant> variants(const Workload& workload, const Target& target) {
  const GemmPlan plan(workload, target);
  const int64_t lanes = plan.tiler.lanes();
  const bool lies_as_words = plan.dynamic && plan.arithmetic.product == Product::floats;
  const std::vector<int64_t> offered =
      depth_lane_counts(plan.arithmetic, lanes, plan.gemm.n, plan.steps);
  std::vector<Variant> all;
  for (const int64_t split : depth_splits(workload, target, plan)) {
    for (int64_t along = 1; along <= (plan.a_transposed ? 1 : lanes); along *= 2) {
      if (lies_as_words && along == (plan.gemm.b == StorageB::nk ? lanes : 1))
        all.push_back({along, split, 0});
      if (std::ranges::count(offered, along) > 0)
        all.push_back({along, split, plan.dynamic ? 1 : 0});
    }
  }
  return all;
}

// Evens out the blocks of each part of the depth. They are whole cache lines, unless they are
// shorter.
int64_t depth_of(int64_t steps, const Variant& variant, int64_t limit) {
  if (variant.split_k > 1) return even_depth(round_up(ceil_div(steps, variant.split_k), 16), limit);
  return limit < 16 && variant.depth_lanes == 1 ? limit : even_depth(steps, limit);
}

// Gives what it costs to pack a word of dynamic weights, or to read it with its owner's strides.
double weight_cycles(const GemmPlan& plan, const Variant& variant, const Tiling& tiling) {
  const auto lanes = static_cast<double>(plan.tiler.lanes() * variant.depth_lanes);
  if (variant.copy_weights == 0)
    return plan.dynamic ? 0.3 * static_cast<double>(plan.tiler.own_row_units(tiling)) / lanes : 0;
  if (variant.depth_lanes > 1) return 2;
  return (plan.gemm.b == StorageB::nk ? 5 : 2) / lanes;
}

void add_guesses(const Workload& workload, const Target& target, const Variant& variant,
                 std::vector<Guess>& guesses) {
  const GemmPlan plan(workload, target, variant);
  const auto& [gemm, arithmetic, tiler, steps, a_transposed, dynamic] = plan;
  const bool in_place = !must_copy(workload, gemm, arithmetic) && !a_transposed;
  const bool streams_rows = dynamic && variant.copy_weights == 0 && gemm.b == StorageB::kn;
  const int64_t row_words = arithmetic.words(distances(gemm.in_pitch, gemm.m, gemm.k).second);
  const int64_t own_steps = ceil_div(steps, variant.split_k);
  const int64_t b_bytes = gemm.n * steps * arithmetic.weight_bytes;
  const int64_t moved_bytes = 4 * gemm.batch * gemm.m * (steps + gemm.n);
  // The processor keeps up with a few short rows of A best if it is told, and with many long ones
  // if it is not.
  const bool waits_for_a = 2 * gemm.n <= isa_named(target.isa).lanes;
  const bool fetches_a = moved_bytes > target.l2_bytes && reads_long_runs(workload, gemm) &&
                         (!waits_for_a || steps <= 1024);
  for (Tiling tiling : tiler.candidates_for(steps, in_place ? row_words : 0,
                                            waits_for_a && fetches_a ? 4 : kMostRows)) {
    if (tiling.row_threads < variant.split_k) continue;
    // A block of A fills half of L2, and every panel of B passes it once.
    tiling.row_block = std::max<int64_t>(1, target.l2_bytes / 8 / own_steps / tiling.rows_per_tile);
    // A B that no cache holds should pass only once, if the next level holds A.
    if (b_bytes > 16 * target.l2_bytes && 4 * gemm.m * steps <= 4 * target.l2_bytes)
      tiling.row_block = tiler.own_row_units(tiling);
    tiling.unroll = 2;
    const bool b_stays = b_bytes <= target.l2_bytes / 2 * tiling.column_threads;
    if (b_stays ? fetches_a : !dynamic && tiler.own_row_units(tiling) > 1)
      tiling.prefetch = b_stays ? kNextTile : kNextBlock;
    // With short sums it is the output that moves, and whole rows of it are written in order.
    if (steps <= kMostShortSteps && b_bytes <= target.l2_bytes / 4 &&
        tiler.own_panels(tiling) > 1) {
      tiling.column_block = tiler.own_panels(tiling);
      if (gemm.n > steps) tiling.prefetch = kNothing;
    }
    int64_t depth = b_stays && tiler.own_panels(tiling) == 1 ? steps : 1024 * variant.depth_lanes;
    // A large B that is read once is best read a few whole rows at a time.
    if (streams_rows && tiler.own_row_units(tiling) == 1 && tiler.own_panels(tiling) > 2) {
      tiling.column_block = tiler.own_panels(tiling);
      depth = gemm.m == 1 ? 8 : 16;
    }
    Config config = tiler.config(tiling);
    for (size_t i = 0; i < Variant::kKnobs.size(); ++i)
      config[Variant::kKnobs[i]] = variant.values()[i];
    config["depth_block"] = std::min(steps, depth);
    config["loop_order"] = dynamic ? "columns_outer" : "rows_outer";
    config["copy_input"] = a_transposed && gemm.m > tiling.rows_per_tile;

    // Each thread reads its columns of B and its rows of A from beyond L2 at least once.
    const int64_t runs = gemm.batch * variant.split_k;
    const int64_t own_runs = ceil_div(runs, tiling.row_threads);
    const auto of_b =
        static_cast<double>(ceil_div(own_runs * own_steps * gemm.n, tiling.column_threads));
    const auto of_a = static_cast<double>(ceil_div(runs * own_steps * gemm.m, tiling.row_threads));
    guesses.push_back(
        {config, tiler.cycles_per_step(tiling) * tiler.steps_of_tile(tiling, own_steps, 4) +
                     of_b * (1.0 / 32 + weight_cycles(plan, variant, tiling)) +
                     of_a * (a_transposed ? 0.5 : 1.0 / 32) +
                     fork_cycles(tiling) * (variant.split_k > 1 ? 1.5 : 1) +
                     transpose_cycles(workload, tiling)});
  }
}

class GemmFamily : public ProductFamily {
 public:
  std::string name() const override { return "gemm"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }
  bool scales_inputs() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    const Conv* conv = workload.as<Conv>();
    if (!as_gemm(workload) || (conv != nullptr && conv->in_pixels() != conv->out_pixels())) {
      return "a gemm, or a conv with filter=1, stride=1, pad=0 and groups=1";
    }
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const GemmPlan plan(workload, target);
    Tiler::Variants tilers;
    for (const Variant& variant : variants(workload, target))
      tilers.emplace(variant.values(), GemmPlan(workload, target, variant).tiler);
    std::vector<Knob> knobs = Tiler::knobs_of(Variant::kKnobs, tilers);
    knobs.insert(knobs.end(),
                 {depth_knob(workload, plan.dynamic ? 8 : 64, plan.steps), loop_order_knob(),
                  copy_knob(must_copy(workload, plan.gemm, plan.arithmetic))});
    return Tiler::space(std::move(knobs), Variant::kKnobs, tilers);
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    std::vector<Guess> guesses;
    for (const Variant& variant : variants(workload, target))
      add_guesses(workload, target, variant, guesses);
    guesses = fastest(guesses, 4);
    vary_first(guesses, {{"column_block", number(guesses[0].config, "column_block") == 1 ? 4 : 1}});
    if (const std::optional<int64_t> first = Tiling::of(guesses[0].config).interleave)
      vary_first(guesses, {{kInterleave, 1 - *first}});
    for (const int64_t prefetch : {kNothing, kNextBlock, kNextTile})
      vary_first(guesses, {{"prefetch", prefetch}});
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const Variant variant = Variant::of(config);
    const auto [gemm, arithmetic, tiler, steps, a_transposed, dynamic] =
        GemmPlan(workload, target, variant);
    const Tiling tiling = tiler.balanced(Tiling::of(config));
    const int64_t copy = number(config, "copy_input");
    const int64_t row_stride = spread_stride(round_up(steps, 16));
    const int64_t copy_words = copy * tiling.row_block * tiling.rows_per_tile * row_stride;
    const int64_t panel_rows =
        round_up(steps, variant.depth_lanes) + (arithmetic.has_offsets ? 1 : 0);
    // The offsets of a narrow panel are loaded as a whole vector.
    const int64_t slack = arithmetic.has_offsets ? isa_named(target.isa).lanes : 0;
    const int64_t panel_words =
        tiling.column_block * tiler.panel_columns(tiling) * panel_rows + slack;
    const int64_t units = workload.dtype == DataType::b1 ? ceil_div(gemm.k, 8) : gemm.k;
    const auto [b_matrix, b_pitch] = gemm.b == StorageB::nk
                                         ? distances(gemm.weights_pitch, gemm.n, units)
                                         : distances(gemm.weights_pitch, units, gemm.n);
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/gemm/device.cc",
         .arithmetic = arithmetic,
         .tiling = tiling,
         .tasks = tiler.tasks(tiling),
         .constants = {{"BATCH", gemm.batch},
                       {"M", gemm.m},
                       {"N", gemm.n},
                       {"K", gemm.k},
                       {"A_MATRIX", distances(gemm.in_pitch, gemm.m, units).first},
                       {"B_MATRIX", b_matrix},
                       {"B_PITCH", b_pitch},
                       {"C_MATRIX", distances(gemm.out_pitch, gemm.m, gemm.n).first},
                       {"SCALES_INPUT", is_scaled(workload)},
                       {"A_TRANSPOSED", a_transposed},
                       {"B_TRANSPOSED", gemm.b == StorageB::nk},
                       {"DYNAMIC", dynamic},
                       {"DEPTH_BLOCK", depth_of(steps, variant, number(config, "depth_block"))},
                       {"ROWS_OUTER", rows_are_outer(config)},
                       {"COPY_INPUT", copy},
                       {"COPY_WEIGHTS", variant.copy_weights},
                       {"COPY_ROW_STRIDE", row_stride},
                       {"PANELS_AT", copy_words}},
         .weight_words = gemm.batch * panel_rows * round_up(gemm.n, tiler.lanes()) + slack,
         .scratch_words = copy_words + variant.copy_weights * panel_words,
         .packs_dynamic_weights = true,
         .split_k = variant.split_k});
  }
};

}  // namespace

const Family& gemm_family() {
  static const GemmFamily family;
  return family;
}

}  // namespace hone::cpu
