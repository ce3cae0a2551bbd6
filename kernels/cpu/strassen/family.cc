#include "kernels/cpu/strassen/family.h"

#include <algorithm>

#include "kernels/cpu/blueprint.h"
#include "kernels/space/number_rules.h"

namespace hone::cpu {
namespace {

constexpr int64_t kSums = 7;
constexpr int64_t kLeastRows = 24;  // Below these, the additions cost more than they save.
constexpr int64_t kLeastSide = 64;

// A convolution's rows are paired within an image. A GEMM's are each a sample, and are paired
// anyway.
int64_t runs_of(const Workload& workload) {
  return workload.as<Conv>() != nullptr ? workload.get<Conv>().n : 1;
}

// A workload as device.cc sees it.
struct StrassenPlan {
  StrassenPlan(const Workload& workload, const Target& target)
      : gemm(as_gemm(workload).value()),
        arithmetic(Arithmetic::densest(workload, isa_named(target.isa))),
        half_n(round_up(ceil_div(gemm.n, 2), isa_named(target.isa).lanes)),
        half_k(ceil_div(gemm.k, 2)),
        tiler({.rows = runs_of(workload) * ceil_div(gemm.m / runs_of(workload), 2),
               .columns = half_n,
               .macs = workload.macs(),
               .blocks_columns = false},
              target, arithmetic) {}

  Gemm gemm;
  Arithmetic arithmetic;
  int64_t half_n;
  int64_t half_k;
  Tiler tiler;
};

class StrassenFamily : public ProductFamily {
 public:
  std::string name() const override { return "strassen"; }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }

  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    const std::optional<Gemm> gemm = as_gemm(workload);
    if (!gemm || gemm->batch > 1 || gemm->a != StorageA::mk)
      return "a gemm with batch=1 and a=mk, or a conv with filter=1, pad=0 and groups=1";
    if (workload.dtype != DataType::f32 || workload.weights != Weights::constant)
      return "dtype=f32 and weights=const";
    if (gemm->m < kLeastRows || std::min(gemm->n, gemm->k) < kLeastSide) {
      return fmt::format("at least {} rows or pixels, and {} on each other side", kLeastRows,
                         kLeastSide);
    }
    if (gemm->m / runs_of(workload) < 2) return "two or more pixels in an image";
    if (gemm->k > 2 * longest_chain(workload))
      return fmt::format("sums of at most {} products", 2 * longest_chain(workload));
    return std::nullopt;
  }

  bool has_plain_sums() const override { return false; }
  bool mixes_samples(const Workload& workload) const override {
    return workload.as<Gemm>() != nullptr;
  }

  Space space(const Workload& workload, const Target& target) const override {
    return StrassenPlan(workload, target).tiler.space({});
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto [gemm, arithmetic, half_n, half_k, tiler] = StrassenPlan(workload, target);
    std::vector<Guess> guesses;
    for (Tiling tiling : tiler.candidates()) {
      // A block's sums and products fill half of L2, or less if the weights stay there too.
      const bool weights_stay = kSums * half_k * half_n * 4 < target.l2_bytes / 2;
      const int64_t tile_bytes =
          kSums * tiling.rows_per_tile * (half_k + tiler.panel_columns(tiling)) * 4;
      tiling.row_block =
          std::max<int64_t>(1, target.l2_bytes / (weights_stay ? 16 : 2) / tile_bytes);
      tiling.unroll = 2;
      tiling.prefetch = 1;
      // It gains too little to be a default, so it is rated as if it saved no product.
      const int64_t words = gemm.k * (gemm.n / tiling.column_threads + gemm.m / tiling.row_threads);
      guesses.push_back({tiler.config(tiling),
                         tiler.cycles_per_step(tiling) * static_cast<double>(9 * (half_k + 8)) +
                             static_cast<double>(words) / 8 + fork_cycles(tiling) +
                             transpose_cycles(workload, tiling)});
    }
    return fastest(guesses, 3);
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto [gemm, arithmetic, half_n, half_k, tiler] = StrassenPlan(workload, target);
    const Tiling tiling = tiler.balanced(Tiling::of(config));
    const int64_t row_stride = spread_stride(round_up(half_k, 16));
    const int64_t rows = tiling.row_block * tiling.rows_per_tile;
    return make_program(
        workload, target,
        {.main_file = "kernels/cpu/strassen/device.cc",
         .arithmetic = arithmetic,
         .tiling = tiling,
         .tasks = tiler.tasks(tiling),
         .constants = {{"M", gemm.m},
                       {"N", gemm.n},
                       {"K", gemm.k},
                       {"B_TRANSPOSED", gemm.b == StorageB::nk},
                       {"SAMPLES", runs_of(workload)},
                       {kKeepsRules, !mixes_samples(workload)},
                       {"ROW_STRIDE", row_stride}},
         .weight_words = kSums * half_k * half_n + 2 * half_n * (1 + gemm.k) + tiler.lanes(),
         .scratch_words = kSums * rows * (row_stride + tiler.panel_columns(tiling)) + 2 * rows});
  }
};

}  // namespace

const Family& strassen_family() {
  static const StrassenFamily family;
  return family;
}

}  // namespace hone::cpu
