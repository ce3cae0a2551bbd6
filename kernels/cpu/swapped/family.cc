#include "kernels/cpu/swapped/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"

namespace hone::cpu {
namespace {

// Gives the product of each matrix or image, if the rows of its A are adjacent in memory.
std::optional<Gemm> transposed_product(const Workload& workload) {
  std::optional<Gemm> gemm = as_gemm(workload);
  const Conv* conv = workload.as<Conv>();
  if (gemm && conv != nullptr && conv->layout == Layout::nchw && conv->is_pointwise()) {
    gemm->a = StorageA::km;
    gemm->batch = conv->n;
    gemm->m = conv->out_pixels();
  }
  return gemm && gemm->a == StorageA::km ? gemm : std::nullopt;
}

Arithmetic floats_for(const Workload& workload, const Target& target) {
  Arithmetic arithmetic = Arithmetic::plain(workload, isa_named(target.isa));
  arithmetic.holds_rows = isa_named(target.isa).architecture == Architecture::aarch64;
  return arithmetic;
}

// A workload as device.cc sees it: with B's columns as rows, and each matrix a group of columns.
struct SwappedPlan {
  SwappedPlan(const Workload& workload, const Target& target)
      : gemm(transposed_product(workload).value()),
        arithmetic(floats_for(workload, target)),
        tiler({.rows = gemm.n, .columns = gemm.m, .groups = gemm.batch, .macs = workload.macs()},
              target, arithmetic) {}

  Gemm gemm;
  Arithmetic arithmetic;
  Tiler tiler;
};

class SwappedFamily : public ProductFamily {
 public:
  std::string name() const override { return "swapped"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    if (!transposed_product(workload))
      return "a gemm with a=km, or a conv from nchw with filter=1, stride=1, pad=0 and groups=1";
    if (!is_float(workload.dtype.input)) return "floats";
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const SwappedPlan plan(workload, target);
    return plan.tiler.space(
        {cut_depth_knob(workload, 8, plan.gemm.k), loop_order_knob(), copy_knob(false)});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto [gemm, arithmetic, tiler] = SwappedPlan(workload, target);
    std::vector<Guess> guesses;
    for (Tiling tiling : tiler.candidates_for(gemm.k, 0)) {
      // The fewer products a row of A has, the fewer rows can be in flight. A copy pays once a few
      // tiles read it.
      const int64_t tiles = tiler.own_row_units(tiling);
      const bool copies = tiles > 2;
      const int64_t depth = std::min(
          gemm.k, copies ? std::min<int64_t>(3 * tiles * tiling.rows_per_tile / 2, 128) : 8);
      tiling.row_block = tiles;
      tiling.column_block =
          std::max<int64_t>(1, target.l2_bytes / 32 / depth / tiler.panel_columns(tiling));
      tiling.unroll = 2;
      tiling.prefetch = copies ? kNextBlock : kNothing;
      Config config = tiler.config(tiling);
      config["depth_block"] = depth;
      config["loop_order"] = "columns_outer";
      config["copy_input"] = copies;

      const auto of_a =
          static_cast<double>(ceil_div(gemm.batch * gemm.k * gemm.m, tiling.column_threads));
      const auto of_b =
          static_cast<double>(ceil_div(gemm.batch * gemm.k * gemm.n, tiling.row_threads));
      const double packing = workload.weights == Weights::dynamic ? 2 : 0;
      guesses.push_back(
          {config, tiler.cycles_per_step(tiling) *
                           tiler.steps_of_tile(tiling, gemm.k, 4 * ceil_div(gemm.k, depth)) +
                       of_a / 8 + of_b * (1.0 / 32 + packing) + fork_cycles(tiling) +
                       transpose_cycles(workload, tiling, true)});
    }
    guesses = fastest(guesses, 3);
    vary_first(guesses, {{"depth_block", number(guesses[0].config, "depth_block") / 2}});
    vary_first(guesses, {{"copy_input", 1 - number(guesses[0].config, "copy_input")}});
    // A vector that is a whole cache line is read as well in place, unless A's rows share few sets.
    if (tiler.lanes() == 16 && gemm.n >= 8) {
      vary_first(guesses, {{"rows_per_tile", 8},
                           {"vectors_per_tile", 1},
                           {"row_block", ceil_div(gemm.n, 8)},
                           {"depth_block", 32},
                           {"prefetch", kNextBlock},
                           {"copy_input", gemm.m % 256 == 0}});
      if (gemm.n <= 16 && gemm.k >= 256) guesses.back().cycles *= 0.99;
    }
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto [gemm, arithmetic, tiler] = SwappedPlan(workload, target);
    const Tiling tiling = tiler.balanced(Tiling::of(config));
    const int64_t depth = even_block(gemm.k, number(config, "depth_block"));
    const int64_t copy = number(config, "copy_input");
    const int64_t pixels = tiling.column_block * tiler.panel_columns(tiling);
    const int64_t copy_words = copy * tiler.panel_columns(tiling) * depth;
    const int64_t waiting = depth < gemm.k ? pixels * tiling.row_block * tiling.rows_per_tile : 0;
    const int64_t matrices = workload.as<Gemm>() != nullptr ? gemm.batch : 1;
    return make_program(workload, target,
                        {.main_file = "kernels/cpu/swapped/device.cc",
                         .arithmetic = arithmetic,
                         .tiling = tiling,
                         .tasks = tiler.tasks(tiling),
                         .constants = {{"M", gemm.m},
                                       {"N", gemm.n},
                                       {"K", gemm.k},
                                       {"B_MATRICES", matrices},
                                       {"B_TRANSPOSED", gemm.b == StorageB::nk},
                                       {"DEPTH_BLOCK", depth},
                                       {"ROWS_OUTER", rows_are_outer(config)},
                                       {"COPY_INPUT", copy},
                                       {"WAITING_AT", copy_words}},
                         .weight_words = matrices * round_up(gemm.n, tiling.rows_per_tile) * gemm.k,
                         .scratch_words = copy_words + waiting,
                         .lanes_are_pixels = true});
  }
};

}  // namespace

const Family& swapped_family() {
  static const SwappedFamily family;
  return family;
}

}  // namespace hone::cpu
