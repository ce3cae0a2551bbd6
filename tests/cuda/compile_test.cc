// The real NVRTC compiles the GPU kernels, which needs no GPU.
#include <regex>

#include "client/import/inputs.h"
#include "kernels/compile/compiler.h"
#include "kernels/cuda/vendor/call.h"
#include "kernels/runtime/backend.h"
#include "kernels/verify/referee.h"
#include "schema/custom/definition.h"
#include "tests/support/gpus.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

struct Compiled {
  std::string log;
  std::string ptx;
  std::string cubin;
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
  const std::string cubin = read_if_present(folder.path() / "k.cubin").value_or("");
  EXPECT_THAT(cubin, testing::StartsWith("\177ELF"));
  return {finished.output, read_if_present(folder.path() / "k.ptx").value_or(""), cubin};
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
  Compiled compiled_well(const Workload& workload, const std::string& family,
                         const char* settings = "") const {
    const Catalog catalog(workload, target_, family);
    const Program program = catalog.generate(
        catalog.with_settings(catalog.default_candidate(), parse_config(settings)));
    Compiled compiled = compile(program);
    // These say that wgmma waits after each product, or that setmaxnreg is ignored.
    EXPECT_THAT(compiled.log,
                testing::Not(testing::ContainsRegex("C75[01][0-9]|serializ|Performance Loss")));
    // With fewer, a warpgroup would wait for ever for the registers that it asks for.
    if (const auto asked = program.code.constants.find("CONSUMER_REGISTERS");
        asked != program.code.constants.end() && asked->second != Constant(0)) {
      const int64_t threads = std::get<int64_t>(program.code.constants.at("THREADS")) *
                              std::get<int64_t>(program.code.constants.at("BLOCKS_PER_SM"));
      EXPECT_THAT(compiled.log,
                  HasSubstr(fmt::format("Used {} registers", 65536 / threads / 8 * 8)));
    }
    EXPECT_THAT(compiled.log, HasSubstr(" 0 bytes spill stores"));
    EXPECT_FALSE(
        std::regex_search(compiled.log, std::regex("[1-9][0-9]* bytes (spill|stack frame)")))
        << to_text(workload) << ": " << to_text(catalog.default_candidate()) << "\n"
        << compiled.log;
    return compiled;
  }
  std::string default_ptx(const char* workload, const std::string& family) const {
    return compiled_well(parse_workload(workload), family).ptx;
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
                testing::AllOf(HasSubstr("m16n8k16.row.col.f32.bf16"), HasSubstr("cvt.rn.bf16")));
    EXPECT_THAT(default_ptx("gemm m=2048 n=2048 k=1024 dtype=tf32", "tensor_core"),
                HasSubstr("f32.tf32.tf32"));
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
  compile(cuda::vendor_programs(parse_workload("gemm m=8 n=8 k=8 dtype=f16 epilogue=bias+silu"),
                                target_)
              .at(0));
}

TEST_P(Nvrtc, RandomWorkloadsCompileUnderTheDefaultAndASampledConfig) {
  WorkloadGenerator generator = generator_for(target_.isa);
  const Families families = families_of(BackendId::cuda);
  for (int64_t i = 0; i < test_cases(std::ssize(families)); ++i) {
    const Family& family = *families[i % families.size()];
    if (!is_on(family, target_.isa)) continue;
    const Workload workload = generator.workload(family, {}, target_.isa);
    compiled_well(workload, family.name());
    const Space space = family.space(workload, target_);
    compile(family.generate(workload, target_, space.at(generator.any() % space.size())));
  }
}

TEST_P(Nvrtc, TheRefereeCompiles) {
  const Catalog catalog(parse_workload("gemm m=1024 n=1024 k=1024"), target_);
  EXPECT_THAT(compile(referee_for(catalog.generate(catalog.default_candidate())).value()).ptx,
              HasSubstr("fma.rn.f64"));
}

TEST_P(Nvrtc, TheCustomExampleCompilesAndSoDoesItsTrustedConfig) {
  const Path file = source_path("examples/custom/blur.json");
  const Catalog catalog(read_inputs({file}).workloads.at(0).workload, target_);
  const Program program = catalog.generate(catalog.default_candidate());
  EXPECT_THAT(compile(program).ptx,
              testing::AllOf(HasSubstr(".entry _Z4blur"), HasSubstr("ld.shared")));
  EXPECT_THAT(compile(program.trusted.at(0)).ptx, testing::Not(HasSubstr("ld.shared")));
}

TEST_P(Nvrtc, ACustomTemplateIsCompiledForItsConfig) {
  const Workload workload = custom::define_kernel(R"({
    "ConfigurationSpace": {"TuningParameters": [{"Name": "N", "Type": "int", "Values": "[7]"}]},
    "KernelSpecification": {"Language": "CUDA", "KernelName": "scale<float, N>", "LocalSize": {}, "GlobalSize": {},
      "KernelSource": "template <class T, int N> __global__ void scale(T* y) { *y *= N; }",
      "Arguments": [{"MemoryType": "Vector", "Type": "float", "Size": 1}]}})");
  const Catalog catalog(workload, target_);
  EXPECT_THAT(compile(catalog.generate(catalog.default_candidate())).ptx,
              HasSubstr(".entry _Z5scaleIfLi7EE"));
}

class MachineCode : public Nvrtc {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(disassembler_))
      return lack_toolkit("`scripts/conda-tools nvdisasm` gets a disassembler");
    Nvrtc::SetUp();
  }

  std::string code_of(const char* workload, const std::string& family, const char* settings = "",
                      const std::string& entry = "multiply") const {
    const ScratchFolder folder;
    write_file(folder.path() / "k.cubin",
               compiled_well(parse_workload(workload), family, settings).cubin);
    run_command({.arguments = {"/bin/sh", "-c", R"("$0" -c k.cubin > k.sass)", disassembler_},
                 .folder = folder.path()});
    const std::string all = read_file(folder.path() / "k.sass", SIZE_MAX);
    const size_t start = all.find("\n.text." + entry + ":");
    return all.substr(start, all.find("\n.text.", start + 1) - start);
  }

  Path disassembler_ = this_program().parent_path().parent_path() / "nvdisasm/bin/nvdisasm";
};

// No family is named, so these are also what a user gets untuned.
TEST_P(MachineCode, LargeProductsGetWgmmaFedByTheCopyEngine) {
  for (const auto& [workload, product, copy] :
       {std::tuple{"gemm m=4096 n=4096 k=4096 dtype=f16", "HGMMA.64x(192|256)x16.F32 ",
                   "UTMALDG.4D.MULTICAST"},
        {"gemm m=4096 n=4096 k=4096 dtype=bf16 weights=dynamic epilogue=bias+add+gelu",
         "HGMMA.*BF16.*tnspB", "UTMALDG"},
        {"gemm m=4096 n=4096 k=4096 dtype=tf32", "HGMMA.*TF32", "UTMALDG"},
        {"gemm m=4096 n=4096 k=4096 dtype=u8s8 out=u8 quant=channel", "IGMMA", "UTMALDG"},
        {"gemm m=4096 n=4096 k=4096 dtype=b1 bits=bipolar", "BGMMA", "UTMALDG"},
        {"conv n=32 c=128 k=128 in=28x28 filter=3 pad=1 dtype=f16 epilogue=bias+relu", "HGMMA",
         "UTMALDG.4D.IM2COL"},
        {"conv n=4 c=128 k=128 in=16x16x16 filter=3 pad=1 dtype=f16", "HGMMA", "UTMALDG.5D.IM2COL"},
        {"deconv n=32 c=256 k=256 in=28x28 filter=4 stride=2 pad=1 dtype=f16", "HGMMA",
         "LDGSTS"}}) {
    const std::string code = code_of(workload, "");
    EXPECT_THAT(code, testing::ContainsRegex(product)) << workload;
    EXPECT_THAT(code, HasSubstr(copy)) << workload;
    // One group of products stays under way while the next is started.
    EXPECT_THAT(code, HasSubstr("WARPGROUP.DEPBAR.LE gsb0, 0x1")) << workload;
  }
}

TEST_P(MachineCode, HalvesMoveSixteenBytesAtATime) {
  for (const char* family : {"hopper", "tensor_core"}) {
    const std::string code =
        code_of("gemm m=4096 n=4096 k=4096 dtype=bf16 weights=dynamic epilogue=add", family);
    EXPECT_THAT(code, testing::AllOf(HasSubstr("STG.E.128"), HasSubstr("F2F"),
                                     testing::Not(HasSubstr("STG.E "))));
  }
  EXPECT_THAT(code_of("conv n=32 c=144 k=144 in=56x56 filter=3 pad=1 groups=144 dtype=f16", "", "",
                      "convolve"),
              testing::AllOf(HasSubstr("STG.E.128"), testing::Not(HasSubstr("LDG.E.U16"))));
  EXPECT_THAT(code_of("gemm m=1 n=4096 k=4096 dtype=f16", ""),
              testing::AllOf(HasSubstr("LDG.E.128"), testing::Not(HasSubstr("MMA."))));
}

TEST_P(MachineCode, TheTensorCoresStartOnAStageBeforeTheNextCopies) {
  const std::string code = code_of("gemm m=4096 n=4096 k=4096 dtype=f16", "tensor_core");
  const size_t barrier = code.rfind("BAR.SYNC");
  EXPECT_LT(code.find("HMMA", barrier), code.find("LDGSTS", barrier));
}

const auto kArchitectureName = [](const auto& each) { return fmt::format("sm_{}", each.param); };
INSTANTIATE_TEST_SUITE_P(For, Nvrtc, testing::Values(75, 80, 87, 89, 90, 100, 120),
                         kArchitectureName);
INSTANTIATE_TEST_SUITE_P(For, MachineCode, testing::Values(90), kArchitectureName);

}  // namespace
}  // namespace hone::test
