#include "kernels/cpu/low_bit/family.h"

#include <algorithm>

#include "kernels/cpu/any_rows.h"
#include "schema/ops/block_gemm.h"

namespace hone::cpu {
namespace {

constexpr int64_t kLongestPartOfDepth = 2048;

// A workload as device.cc sees it.
struct LowBitPlan {
  LowBitPlan(const Workload& workload, const Target& target)
      : gemm(workload.get<BlockGemm>()),
        isa(isa_named(target.isa)),
        rows{workload.has_ranges() ? workload.least.at("m") : gemm.m, gemm.m},
        block(round_up(gemm.block, 16)),
        features(isa.features) {
    if (gemm.scales == Element::f16) take("f16c");
    if (is_exact()) return;
    const bool dots_bytes = take("avx512vnni") || take("avxvnni") || take("dotprod");
    pairs_rows = take("i8mm");
    sums_in_shorts = !dots_bytes && gemm.bits == 4 && isa.lanes > 4;
    per_operand = dots_bytes || sums_in_shorts ? 4 : 2;
    spare_registers =
        (gemm.bits * per_operand < 32 ? 1 : 0) + (dots_bytes ? 0 : 1) + (pairs_rows ? 3 : 0);
  }

  bool take(const std::string& extension) {
    if (isa.has(extension)) features.push_back(extension);
    return isa.has(extension);
  }
  bool is_exact() const { return gemm.rounding == Rounding::none; }

  // A single row needs no weights to be kept.
  bool fits_registers(int64_t height, int64_t vectors, int64_t sums_each = 1) const {
    return height * vectors * sums_each + (height > 1 ? vectors : 1) + 1 + spare_registers <=
           isa.registers;
  }

  int64_t block_bytes(int64_t vectors) const {
    const int64_t zero_bytes = gemm.zero_point == ZeroPoint::none ? 0
                               : gemm.zero_point == ZeroPoint::u8 ? 1
                                                                  : 4;
    const int64_t each = block * gemm.bits / 8 + element_bytes(gemm.scales) + zero_bytes +
                         (gemm.rounding == Rounding::tensor ? 4 : 0);
    return round_up(each * vectors * isa.lanes, isa.lanes * kWordBytes);
  }

  // Rows that lie an odd number of cache lines apart do not compete for a set.
  int64_t row_bytes() const {
    const int64_t used =
        gemm.blocks() * block * kWordBytes / per_operand + (is_exact() ? 1 : gemm.blocks()) * 8;
    return ((used / Regions::kLineBytes + 1) | 1) * Regions::kLineBytes;
  }

  // Estimates the cycles for the middle number of rows.
  double cycles(int64_t height, int64_t vectors) const {
    const int64_t tiles = ceil_div(rows.middle(), height);
    const double own = static_cast<double>(rows.middle()) / static_cast<double>(tiles);
    const auto wide = static_cast<double>(vectors);
    const double unpacking = is_exact()                     ? (tiles > 1 ? 0 : 2.5)
                             : gemm.bits * per_operand < 32 ? 0.6
                                                            : 0;
    const double step =
        std::max(wide * (own + unpacking) / 2, 4.0) + 0.1 * (own + wide) + 0.1 * wide;
    return step * static_cast<double>(tiles * ceil_div(gemm.n, vectors * isa.lanes) * gemm.k) /
           static_cast<double>(per_operand);
  }

  BlockGemm gemm;
  const Isa& isa;
  RowRange rows;
  int64_t block;
  std::vector<std::string> features;
  int64_t per_operand = 1;
  int64_t spare_registers = 0;
  bool sums_in_shorts = false;
  bool pairs_rows = false;
};

class LowBitFamily final : public Family {
 public:
  std::string name() const override { return "low_bit"; }
  bool is_for(const Operator& op) const override { return &op == &BlockGemm::op(); }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_ranges() const override { return true; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const LowBitPlan plan(workload, target);
    const int64_t vectors = ceil_div(plan.gemm.n, plan.isa.lanes);
    const int64_t blocks =
        std::clamp<int64_t>(kLongestPartOfDepth / plan.block, 1, plan.gemm.blocks());
    return {
        {number_knob("rows_per_tile", up_to(std::min(kMostRowsOfARange, plan.rows.most))),
         number_knob("vectors_per_tile", up_to(std::min<int64_t>(vectors, 6))),
         threads_knob(target, workload.macs()), split_rows_knob(target, plan.rows),
         number_knob("row_block", ladder(1, std::min<int64_t>(plan.rows.most, 64))),
         number_knob("column_block",
                     ladder(1, plan.rows.most > 1 ? std::min<int64_t>(vectors, 16) : 1)),
         number_knob("depth_blocks", ladder(std::min(ceil_div(64, plan.block), blocks), blocks)),
         number_knob("prefetch", {0, 1024, 2048, 4096, 8192})},
        {{{"rows_per_tile", "vectors_per_tile"},
          "the sums, a row of weights and an input must fit the vector registers",
          [plan](auto values) { return plan.fits_registers(values[0], values[1]); }}}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const LowBitPlan plan(workload, target);
    // With few rows it is the weights that cost, and they are worth a thread sooner.
    const int64_t threads =
        usual_threads(target, std::max(workload.macs(), 2 * plan.gemm.n * plan.gemm.k));
    const bool expands = plan.is_exact() && plan.rows.most > kMostRowsOfARange;
    std::vector<Guess> guesses;
    for (const int64_t vectors :
         up_to(std::min<int64_t>(ceil_div(plan.gemm.n, plan.isa.lanes), 4))) {
      int64_t height = std::min(kMostRowsOfARange, plan.rows.most);
      while (!plan.fits_registers(height, vectors)) --height;
      // The rows that are staged fill half of L2, or the part of them that is in use does.
      const int64_t staged = expands ? 256 : target.l2_bytes / 2 / plan.row_bytes();
      guesses.push_back({{{"rows_per_tile", height},
                          {"vectors_per_tile", vectors},
                          {"threads", threads},
                          {"split_rows_from", plan.gemm.n > 1024 ? plan.rows.most + 1 : 32},
                          {"row_block", staged / height},
                          {"column_block", expands ? 8 : 1},
                          {"depth_blocks", (expands ? 256 : kLongestPartOfDepth) / plan.block},
                          {"prefetch", 2048}},
                         plan.cycles(height, vectors) / static_cast<double>(threads)});
    }
    guesses = fastest(guesses, 3);
    vary_first(guesses, {{"prefetch", 0}});
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const LowBitPlan plan(workload, target);
    const BlockGemm& gemm = plan.gemm;
    const int64_t height = number(config, "rows_per_tile");
    const int64_t vectors = number(config, "vectors_per_tile");
    const int64_t columns = vectors * plan.isa.lanes;
    const int64_t depth = even_block(gemm.blocks(), number(config, "depth_blocks"));
    const int64_t expanded = plan.is_exact() && gemm.m > height ? depth * plan.block : 1;
    const int64_t scratch =
        round_up(expanded * columns * kWordBytes, Regions::kLineBytes) +
        std::min(gemm.m, number(config, "row_block") * height) * plan.row_bytes();
    Constants constants = {
        {"LANES", plan.isa.lanes},
        {"N", gemm.n},
        {"K", gemm.k},
        {"BITS", gemm.bits},
        {"BLOCK", plan.block},
        {"ROUNDING", static_cast<int64_t>(gemm.rounding)},
        {"HALF_SCALES", gemm.scales == Element::f16},
        {"ZERO_POINT", static_cast<int64_t>(gemm.zero_point)},
        {"HAS_BIAS", workload.epilogue.bias},
        {"HAS_RESIDUAL", workload.epilogue.add},
        {"ACTIVATION", static_cast<int64_t>(workload.epilogue.activation)},
        {"PER_OPERAND", plan.per_operand},
        {"SUMS_IN_SHORTS", plan.sums_in_shorts},
        {"PAIRS_ROWS", plan.pairs_rows},
        {"TOTALS_WAIT", gemm.blocks() > 1 && !plan.fits_registers(height, vectors, 2)},
        {"DEPTH_BLOCKS", depth},
        {"COLUMN_BYTES", gemm.blocks() * gemm.block_bytes()},
        {"BLOCK_BYTES", plan.block_bytes(vectors)},
        {"ROW_BYTES", plan.row_bytes()},
        {"SCRATCH_BYTES", scratch}};
    add_size(workload, "m", "M", gemm.m, constants);
    const TaskGrid tasks = add_row_tasks(plan.rows, config, constants);
    constexpr std::array kArguments = {
        Role::input,   Role::weights,      Role::bias,   Role::residual,  Role::output,
        Role::w_scale, Role::w_zero_point, Role::packed, Role::workspace, Role::sizes};
    Program program{
        .code = code_of("kernels/cpu/low_bit/device.cc", std::move(constants), plan.features),
        .pack = {{"hone_pack", arguments_for(workload, kArguments, Stage::pack)}},
        .run = {tasks.launch("hone_run", arguments_for(workload, kArguments, Stage::run))},
        .workload = workload};
    const int64_t panel_bytes = gemm.blocks() * plan.block_bytes(vectors) + columns * kWordBytes;
    add_buffers(program, round_up(ceil_div(gemm.n, columns) * panel_bytes, Regions::kLineBytes),
                scratch * number(config, "threads"));
    return program;
  }
};

}  // namespace

const Family& low_bit_family() {
  static const LowBitFamily family;
  return family;
}

}  // namespace hone::cpu
