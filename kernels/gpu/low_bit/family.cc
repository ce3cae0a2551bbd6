#include "kernels/gpu/low_bit/family.h"

#include "kernels/gpu/blueprint.h"
#include "schema/ops/block_gemm.h"

namespace hone::gpu {
namespace {

class GpuLowBit final : public Family {
 public:
  std::string name() const override { return "low_bit"; }
  bool is_for(const Operator& op) const override { return &op == &BlockGemm::op(); }
  bool runs_on(BackendId backend) const override { return backend != BackendId::cpu; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target&) const override {
    const auto& gemm = workload.get<BlockGemm>();
    return {
        {number_knob("block_rows", up_to({1, 2, 4, 8}, gemm.m)),
         number_knob("columns_per_thread", up_to({1, 2, 4}, gemm.n)),
         number_knob("depth_threads", {4, 8, 16, 32, 64, 128}),
         number_knob("column_threads", {1, 2, 4, 8, 16, 32})},
        {{{"depth_threads", "column_threads"}, "a block has 32 to 256 threads", [](auto values) {
            return values[0] * values[1] >= 32 && values[0] * values[1] <= 256;
          }}}};
  }

  // With many rows, threads that share the inputs matter more than threads that share a sum.
  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto& gemm = workload.get<BlockGemm>();
    const int64_t depth = up_to({4, 8, 16, 32}, gemm.m > 16 ? 4 : gemm.k / 16).back();
    return {{{{"block_rows", up_to({1, 2, 4, 8}, gemm.m).back()},
              {"columns_per_thread", gemm.m > 16 ? 4 : 2},
              {"depth_threads", depth},
              {"column_threads", std::max<int64_t>(traits_of(target).group_threads, 32) / depth}},
             kLaunchCycles + real(workload.macs()) / 32 / std::max(target.units, 1)}};
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto& gemm = workload.get<BlockGemm>();
    const auto whole = [](auto value) { return static_cast<int64_t>(value); };
    const int64_t pitch = round_up(gemm.k, 64 / gemm.bits);
    const int64_t words = gemm.n * pitch * gemm.bits / 32;
    Constants constants = {{"ROWS", gemm.m},
                           {"COLUMNS", gemm.n},
                           {"DEPTH", gemm.k},
                           {"PITCH", pitch},
                           {"BITS", gemm.bits},
                           {"BLOCK", gemm.block},
                           {"ROUNDING", whole(gemm.rounding)},
                           {"SCALE_TYPE", whole(gemm.scales)},
                           {"ZERO_POINT", whole(gemm.zero_point)},
                           {"HAS_BIAS", workload.epilogue.bias},
                           {"HAS_RESIDUAL", workload.epilogue.add},
                           {"ACTIVATION", whole(workload.epilogue.activation)}};
    add_knobs(config, constants);
    constexpr std::array kPacking = {Role::weights, Role::w_scale, Role::w_zero_point, Role::bias,
                                     Role::packed};
    Program program{.backend = target.backend,
                    .pack = {for_items("pack_weights", words,
                                       arguments_for(workload, kPacking, Stage::pack), target)},
                    .workload = workload};
    if (gemm.rounding == Rounding::tensor) {
      program.run.push_back(for_items("find_range", 1, {"input", "workspace"}, target));
      program.run.back().shared_bytes = 2 * program.run.back().group_threads() * kWordBytes;
    }
    const bool stages = gemm.rounding != Rounding::none || pitch != gemm.k;
    if (stages)
      program.run.push_back(
          for_items("stage_inputs", gemm.m * pitch, {"input", "workspace"}, target));
    const int64_t rows = number(config, "block_rows");
    const int64_t columns = number(config, "columns_per_thread");
    const int64_t threads = number(config, "depth_threads") * number(config, "column_threads");
    const std::array roles = {stages ? Role::workspace : Role::input, Role::packed, Role::residual,
                              Role::output};
    program.run.push_back(sliced(
        {"multiply",
         arguments_for(workload, roles, Stage::run),
         {ceil_div(gemm.m, rows) * ceil_div(gemm.n, columns * number(config, "column_threads"))},
         {threads},
         rows * columns * threads * kWordBytes},
        workload.macs(), target));
    add_buffers(program, (words + gemm.n * (2 * gemm.blocks() + 1)) * kWordBytes,
                (stages ? gemm.m * pitch + 2 : 1) * kWordBytes);
    add_code(program, "kernels/gpu/low_bit/device.cc", std::move(constants), target);
    return program;
  }
};

}  // namespace

const Family& low_bit_family() {
  static const GpuLowBit family;
  return family;
}

}  // namespace hone::gpu
