// The real NVRTC compiles the GPU kernels, which needs no GPU.
#include <regex>

#include "client/import/inputs.h"
#include "kernels/compile/compiler.h"
#include "kernels/cuda/vendor/call.h"
#include "kernels/runtime/backend.h"
#include "tests/support/gpus.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

struct Compiled {
  std::string log;
  std::string ptx;
};

Compiled compile(const Program& program) {
  const ScratchFolder folder;
  write_files(sources_of(program.code), folder.path());
  const Finished finished = run_command({.arguments = {this_program().parent_path() / "hone-nvrtc",
                                                       program.code.features[0],
                                                       program.code.main_file, "k.cubin", "k.ptx"},
                                         .folder = folder.path()})
                                .value();
  EXPECT_TRUE(finished.exit.ok()) << to_text(program.workload) << "\n" << finished.output;
  EXPECT_THAT(read_if_present(folder.path() / "k.cubin").value_or(""),
              testing::StartsWith("\177ELF"));
  return {finished.output, read_if_present(folder.path() / "k.ptx").value_or("")};
}

class Nvrtc : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    try {
      const std::string version =
          Compiler(backend_of(BackendId::cuda).compiler_for({}, 0)).version();
      if ((version + " ").find(target_.isa + " ") == std::string::npos)
        lack_toolkit(version + " lacks " + target_.isa);
    } catch (const Error& error) {
      lack_toolkit(error.what());
    }
  }

  // Every array must be in registers too, which a stack frame of 0 shows.
  std::string default_ptx(const Workload& workload, const std::string& family) const {
    const Catalog catalog(workload, target_, family);
    const Compiled compiled = compile(catalog.generate(catalog.default_candidate()));
    EXPECT_THAT(compiled.log, HasSubstr(" 0 bytes spill stores"));
    EXPECT_FALSE(
        std::regex_search(compiled.log, std::regex("[1-9][0-9]* bytes (spill|stack frame)")))
        << to_text(workload) << ": " << to_text(catalog.default_candidate()) << "\n"
        << compiled.log;
    return compiled.ptx;
  }
  std::string default_ptx(const char* workload, const std::string& family) const {
    return default_ptx(parse_workload(workload), family);
  }

  Target target_ = made_up_gpu(GetParam());
  bool turing_ = GetParam() < 80;
};

TEST_P(Nvrtc, TensorCoreDefaultsHoldTheirInstructionsAndDoNotSpill) {
  const std::string half = default_ptx(
      "conv n=8 c=64 k=128 in=16x16x16 filter=3 pad=1 dtype=f16 epilogue=bias+relu", "tensor_core");
  EXPECT_THAT(half, HasSubstr(turing_ ? "mma.sync.aligned.m16n8k8.row.col.f32.f16"
                                      : "mma.sync.aligned.m16n8k16.row.col.f32.f16"));
  EXPECT_THAT(half, HasSubstr("ldmatrix"));
  EXPECT_EQ(half.find("cp.async") == std::string::npos, turing_);
  EXPECT_THAT(
      default_ptx("gemm m=2048 n=2048 k=1024 dtype=u8s8 out=s8 quant=channel", "tensor_core"),
      HasSubstr(turing_ ? "m8n8k16.row.col.s32.u8.s8.s32" : "m16n8k32.row.col.s32.u8.s8.s32"));
  EXPECT_THAT(default_ptx("gemm m=1000 n=1000 k=4000 dtype=b1 bits=bipolar", "tensor_core"),
              HasSubstr(turing_ ? "xor.popc" : "and.popc"));
  if (!turing_) {
    EXPECT_THAT(default_ptx("gemm m=35 n=700 k=2048 dtype=bf16", "tensor_core"),
                HasSubstr("m16n8k16.row.col.f32.bf16"));
  }
}

TEST_P(Nvrtc, OtherDefaultsKeepF32WholeAndDoNotSpill) {
  for (const auto& [workload, family] :
       {std::pair{"gemm m=2048 n=2048 k=1024", "tiled"},
        {"conv c=128 k=128 in=56x56 filter=3 pad=1 groups=32", "grouped"},
        {"conv n=8 c=128 k=128 in=28x28 filter=3 pad=1", "winograd"}}) {
    const std::string ptx = default_ptx(workload, family);
    EXPECT_THAT(ptx, HasSubstr("fma.rn.f32"));
    EXPECT_THAT(ptx, testing::Not(testing::ContainsRegex("mma\\.|\\.tf32|\\.f16")));
  }
  EXPECT_THAT(default_ptx("conv c=64 k=64 in=56x56 filter=3 pad=1 dtype=u8s8", "tiled"),
              HasSubstr("dp4a.u32.s32"));
  compile(
      cuda::vendor_program(parse_workload("gemm m=8 n=8 k=8 dtype=f16 epilogue=bias+gelu"), target_)
          .value());
}

TEST_P(Nvrtc, RandomWorkloadsCompileUnderTheDefaultAndASampledConfig) {
  WorkloadGenerator generator = generator_for(target_.isa);
  const Families families = families_of(BackendId::cuda);
  for (int64_t i = 0; i < test_cases(std::ssize(families)); ++i) {
    const Family& family = *families[i % families.size()];
    const Workload workload = generator.workload(family, {}, target_.isa);
    default_ptx(workload, family.name());
    const Space space = family.space(workload, target_);
    compile(family.generate(workload, target_, space.at(generator.any() % space.size())));
  }
}

TEST_P(Nvrtc, TheCustomExampleCompilesAndSoDoesItsTrustedConfig) {
  const Path file = source_path("examples/custom/blur.json");
  const Catalog catalog(read_one_workload({file}, {}), target_);
  const Program program = catalog.generate(catalog.default_candidate());
  EXPECT_THAT(compile(program).ptx,
              testing::AllOf(HasSubstr(".entry _Z4blur"), HasSubstr("ld.shared")));
  EXPECT_THAT(compile(program.trusted.at(0)).ptx, testing::Not(HasSubstr("ld.shared")));
}

INSTANTIATE_TEST_SUITE_P(For, Nvrtc, testing::Values(75, 80, 87, 89, 90, 120),
                         [](const auto& each) { return fmt::format("sm_{}", each.param); });

}  // namespace
}  // namespace hone::test
