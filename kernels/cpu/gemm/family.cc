#include "kernels/cpu/gemm/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"

namespace hone::cpu {
namespace {

bool is_pointwise(const Conv& conv) {
  return !conv.transposed && conv.groups == 1 &&
         std::all_of(conv.axes.begin(), conv.axes.end(), [](const Axis& axis) {
           return axis.filter == 1 && axis.stride == 1 && axis.pad_before + axis.pad_after == 0;
         });
}

Gemm gemm_of(const Workload& workload) {
  const Conv* conv = workload.conv();
  if (conv == nullptr) return *workload.gemm();
  return {.m = conv->n * conv->in_pixels(), .n = conv->k, .k = conv->c, .b = StorageB::nk};
}

Tiler tiler_of(const Gemm& gemm, const Target& target) {
  return {{.rows = gemm.m,
           .runs = gemm.batch,
           .columns = gemm.n,
           .macs = gemm.batch * gemm.m * gemm.n * gemm.k},
          target};
}

class GemmFamily : public Family {
 public:
  std::string name() const override { return "gemm"; }
  Backend backend() const override { return Backend::cpu; }

  std::optional<std::string> refusal(const Workload& workload) const override {
    if (workload.dtype != DataType::f32) return "dtype=f32";
    if (workload.conv() != nullptr && !is_pointwise(*workload.conv())) {
      return "a gemm, or a conv with filter=1, stride=1, pad=0 and groups=1";
    }
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const Gemm gemm = gemm_of(workload);
    return tiler_of(gemm, target)
        .space({number_knob("depth_block", ladder(64, gemm.k)), loop_order_knob(),
                number_knob("copy_input", {0, 1})});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const Gemm gemm = gemm_of(workload);
    const Tiler tiler = tiler_of(gemm, target);
    const bool dynamic = workload.weights == Weights::dynamic;
    std::vector<Guess> guesses;
    for (Tiling tiling : tiler.candidates()) {
      // A block of A fills half of L2, and every panel of B passes it once.
      tiling.row_block = std::max<int64_t>(1, target.l2_bytes / 8 / gemm.k / tiling.rows_per_tile);
      tiling.unroll = 2;
      tiling.prefetch =
          !dynamic && tiler.own_row_units(tiling) > 1 && gemm.n * gemm.k * 4 > target.l2_bytes / 2;
      Config config = tiler.config(tiling);
      config["depth_block"] = std::min<int64_t>(gemm.k, 1024);
      config["loop_order"] = dynamic ? "columns_outer" : "rows_outer";
      config["copy_input"] = gemm.a == StorageA::km && gemm.m > tiling.rows_per_tile;

      // Each thread reads its columns of B and its rows of A from beyond L2 at least once.
      const int64_t floats = gemm.batch * gemm.k *
                             (gemm.n / tiling.column_threads + gemm.m / tiling.row_threads) /
                             std::min(gemm.batch, tiling.row_threads);
      guesses.push_back({config, tiler.cycles_per_step(tiling) * static_cast<double>(gemm.k + 4) +
                                     static_cast<double>(floats) / 32 + fork_cycles(tiling)});
    }
    return fastest(guesses, 5);
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const Gemm gemm = gemm_of(workload);
    const Tiler tiler = tiler_of(gemm, target);
    const Tiling tiling = tiler.balanced(Tiling::of(config));
    const bool dynamic = workload.weights == Weights::dynamic;
    const int64_t copy = number(config, "copy_input");
    const int64_t row_stride = spread_stride(round_up(gemm.k, 16));
    const int64_t copy_floats = copy * tiling.row_block * tiling.rows_per_tile * row_stride;
    const int64_t panel_floats = tiling.column_block * tiler.panel_columns(tiling) * gemm.k;
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/gemm/device.cc",
         .tiling = tiling,
         .constants = {{"BATCH", gemm.batch},
                       {"M", gemm.m},
                       {"N", gemm.n},
                       {"K", gemm.k},
                       {"A_TRANSPOSED", gemm.a == StorageA::km},
                       {"B_TRANSPOSED", gemm.b == StorageB::nk},
                       {"DYNAMIC", dynamic},
                       {"DEPTH_BLOCK", even_depth(gemm.k, number(config, "depth_block"))},
                       {"ROWS_OUTER", rows_are_outer(config)},
                       {"COPY_INPUT", copy},
                       {"COPY_ROW_STRIDE", row_stride},
                       {"PANELS_AT", copy_floats}},
         .weight_floats = gemm.batch * gemm.k * round_up(gemm.n, tiler.lanes()),
         .scratch_floats = copy_floats + (dynamic ? panel_floats : 0),
         .packs_dynamic_weights = true});
  }
};

}  // namespace

const Family& gemm_family() {
  static const GemmFamily family;
  return family;
}

}  // namespace hone::cpu
