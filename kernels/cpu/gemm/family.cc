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

// A workload as device.cc sees it.
struct GemmPlan {
  GemmPlan(const Workload& workload, const Target& target)
      : gemm(as_gemm(workload).value()),
        arithmetic(Arithmetic::densest(workload, isa_named(target.isa))),
        tiler({.rows = gemm.m, .runs = gemm.batch, .columns = gemm.n, .macs = workload.macs()},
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
    return plan.tiler.space({depth_knob(workload, 64, plan.steps), loop_order_knob(),
                             copy_knob(must_copy(workload, plan.gemm, plan.arithmetic))});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto [gemm, arithmetic, tiler, steps, a_transposed, dynamic] = GemmPlan(workload, target);
    const bool in_place = !must_copy(workload, gemm, arithmetic) && !a_transposed;
    const int64_t row_words = arithmetic.words(distances(gemm.in_pitch, gemm.m, gemm.k).second);
    std::vector<Guess> guesses;
    for (Tiling tiling : tiler.candidates(in_place ? row_words : 0)) {
      // A block of A fills half of L2, and every panel of B passes it once.
      tiling.row_block = std::max<int64_t>(1, target.l2_bytes / 8 / steps / tiling.rows_per_tile);
      tiling.unroll = 2;
      tiling.prefetch =
          !dynamic && tiler.own_row_units(tiling) > 1 &&
          gemm.n * std::max(steps * arithmetic.weight_bytes, gemm.m * 4) > target.l2_bytes / 2;
      Config config = tiler.config(tiling);
      config["depth_block"] = std::min<int64_t>(steps, 1024);
      config["loop_order"] = dynamic ? "columns_outer" : "rows_outer";
      config["copy_input"] = a_transposed && gemm.m > tiling.rows_per_tile;

      // Each thread reads its columns of B and its rows of A from beyond L2 at least once.
      const int64_t words = gemm.batch * steps *
                            (gemm.n / tiling.column_threads + gemm.m / tiling.row_threads) /
                            std::min(gemm.batch, tiling.row_threads);
      guesses.push_back({config, tiler.cycles_per_step(tiling) * static_cast<double>(steps + 4) +
                                     static_cast<double>(words) / 32 + fork_cycles(tiling) +
                                     transpose_cycles(workload, tiling)});
    }
    return fastest(guesses, 5);
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto [gemm, arithmetic, tiler, steps, a_transposed, dynamic] = GemmPlan(workload, target);
    const Tiling tiling = tiler.balanced(Tiling::of(config));
    const int64_t copy = number(config, "copy_input");
    const int64_t row_stride = spread_stride(round_up(steps, 16));
    const int64_t copy_words = copy * tiling.row_block * tiling.rows_per_tile * row_stride;
    const int64_t panel_rows = steps + (arithmetic.has_offsets ? 1 : 0);
    const int64_t panel_words = tiling.column_block * tiler.panel_columns(tiling) * panel_rows;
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
                       {"DEPTH_BLOCK", even_depth(steps, number(config, "depth_block"))},
                       {"ROWS_OUTER", rows_are_outer(config)},
                       {"COPY_INPUT", copy},
                       {"COPY_ROW_STRIDE", row_stride},
                       {"PANELS_AT", copy_words}},
         .weight_words = gemm.batch * panel_rows * round_up(gemm.n, tiler.lanes()),
         .scratch_words = copy_words + (dynamic ? panel_words : 0),
         .packs_dynamic_weights = true});
  }
};

}  // namespace

const Family& gemm_family() {
  static const GemmFamily family;
  return family;
}

}  // namespace hone::cpu
