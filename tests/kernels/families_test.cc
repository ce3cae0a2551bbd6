// Holds the CPU kernels, compiled and run here, to the reference.
#include <set>

#include "kernels/compile/compile_cache.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/isa.h"
#include "schema/answer.h"
#include "schema/ops/conv.h"
#include "tests/support/gpus.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

bool runs_here(const std::string& isa) {
  const std::vector<Target> targets = cpu::host_targets();
  return std::any_of(targets.begin(), targets.end(),
                     [&](const Target& each) { return each.isa == isa; });
}

Target host_with(const std::string& isa, int64_t threads) {
  Target target = cpu::host_targets()[0].with_threads(static_cast<int>(threads));
  target.isa = isa;
  return target;
}

Target made_up_zen4(int threads = 1) {
  Target target = made_up_target(threads);
  target.core = "f25m17";
  target.isa = "avx512";
  return target;
}

struct Variety {
  const Family* family;
  std::string isa;
  WorkloadGenerator::Words dtypes;
};

// An extension changes only the kernels of its own types.
std::vector<Variety> varieties() {
  std::vector<Variety> all;
  for (const Family* family : families_of(BackendId::cpu)) {
    for (const char* isa : {"avx512", "avx2", "portable"}) {
      if (std::ranges::count(families_with(isa), family) > 0) all.push_back({family, isa});
    }
    if (family->name() == "low_bit")
      all.insert(all.end(), {{family, "avx512vnni"}, {family, "avxvnni"}});
    const std::set<std::string> of_floats = {"strassen", "swapped", "ranged_depthwise", "sliding",
                                             "fast_dot"};
    if (of_floats.contains(family->name()) || !family->is_for(Conv::op())) continue;
    for (const char* isa : {"avx512vnni", "avxvnni"})
      all.push_back({family, isa, {"s8s8", "u8s8", "u8u8"}});
    if (family->name() != "gemm" && family->name() != "direct") continue;
    all.push_back({family, "avx512popcnt", {"b1"}});
    all.push_back({family, "avx512bf16", {"bf16"}});
  }
  return all;
}

using RandomKernels = testing::TestWithParam<Variety>;

TEST_P(RandomKernels, MatchTheReference) {
  const auto& [family, isa, dtypes] = GetParam();
  WorkloadGenerator generator = generator_for(family->name() + isa);
  for (int64_t i = test_cases(!runs_here(isa) ? 5 : dtypes.empty() ? 10 : 6); i > 0; --i) {
    const Workload workload = generator.workload(*family, dtypes);
    expect_sample_right(workload, host_with(isa, generator.from(1, 4)), *family, generator);
  }
}

// The name says when portable code stands in for instructions that this processor lacks.
INSTANTIATE_TEST_SUITE_P(Cpu, RandomKernels, testing::ValuesIn(varieties()), [](const auto& each) {
  const Variety& variety = each.param;
  return variety.family->name() + "_" + variety.isa + (runs_here(variety.isa) ? "" : "_emulated");
});

using AwkwardWorkloads = testing::TestWithParam<const Family*>;

TEST_P(AwkwardWorkloads, AreRightUnderTheDefaultAndSampledConfigs) {
  expect_awkward_right(host_for(*GetParam()), *GetParam(), is_exhaustive() ? 2 : 1);
}

INSTANTIATE_TEST_SUITE_P(Cpu, AwkwardWorkloads, testing::ValuesIn(families_of(BackendId::cpu)),
                         [](const auto& each) { return each.param->name(); });

TEST(Families, AGemmOfOneRowKeepsItsWeightsAsBytes) {
  for (const char* rest : {"dtype=s8s8 b=nk", "dtype=u8u8", "dtype=u8s8 batch=2 weights=dynamic"}) {
    const Workload workload = parse_workload(std::string("gemm m=1 n=75 k=133 ") + rest);
    for (const char* isa : {"avx512", "avx2", "portable"}) {
      if (isa != std::string("portable") && !cpu::host_has("avx2")) continue;
      const Catalog catalog(workload, host_with(isa, 1));
      const Program program = catalog.generate(catalog.default_candidate());
      EXPECT_EQ(std::get<int64_t>(program.code.constants.at("WEIGHT_BYTES")), 2);
      EXPECT_EQ(verified(program, 0).reason, "") << rest << " on " << isa;
    }
  }
}

struct Method {
  const char* name;
  const char* family;
  const char* workload;
  const char* settings;  // `depth_lanes=0` stands for all of a vector.
};

// A config that is drawn at random seldom has these, so each is tried with every width of vector.
const std::vector<Method> kMethods = {
    {"LanesOfOneColumn", "gemm", "gemm m=19 n=1 k=77 epilogue=bias+add", "depth_lanes=0"},
    {"NarrowPanels", "gemm", "gemm m=7 n=4 k=129 dtype=bf16 out=f32",
     "depth_lanes=4 vectors_per_tile=1 depth_block=64"},
    {"LanesWithOffsets", "gemm", "gemm m=5 n=3 k=301 b=nk dtype=b1 bits=bipolar weights=dynamic",
     "depth_lanes=2"},
    {"ColumnsInPlace", "gemm", "gemm m=3 n=5 k=43 b=nk weights=dynamic",
     "depth_lanes=0 copy_weights=0"},
    {"RowsInPlace", "gemm", "gemm m=2 n=37 k=21 weights=dynamic dtype=f16 out=f32",
     "copy_weights=0 depth_block=8"},
    {"SplitDepth", "gemm",
     "gemm m=3 n=5 k=1100 batch=2 b=nk weights=dynamic out_pitch=30x7 dtype=f16 "
     "epilogue=bias+add+relu",
     "split_k=4 copy_weights=1"},
    {"FewOutputs", "direct",
     "conv c=38 k=6 in=5x9 filter=3 pad=1 groups=2 dtype=u8u8 quant=channel", "depth_lanes=4"},
    {"CutLines", "direct", "deconv c=6 k=20 in=50 filter=5 stride=3 pad=2",
     "rows_per_tile=4 row_block=2 copy_input=1"},
    {"DeadPixels", "direct",
     "conv c=12 k=40 in=3x21 filter=2 stride=2 pad=0x7 groups=4 epilogue=bias+add", "row_block=1"},
    {"WaitingSums", "swapped", "gemm m=45 n=11 k=50 a=km epilogue=bias+add",
     "copy_input=1 depth_block=12 rows_per_tile=4"},
    {"SeveralBundles", "grouped", "conv c=70 k=70 in=2x60 filter=2x13 pad=0x12 groups=70",
     "vectors_per_tile=2 rows_per_tile=3 prefetch=2"},
    {"ShortRuns", "sliding",
     "conv c=37 k=37 in=9x23 filter=3 pad=2x3:4 groups=37 epilogue=add+silu",
     "rows_per_tile=2 pixel_block=4 prefetch=2"},
    {"CopiedTaps", "planar", "conv c=6 k=18 in=5x41 filter=3 stride=2 pad=1 groups=2 layout=nchw",
     "copy_input=1 rows_per_tile=4 prefetch=1"},
};

using Methods = testing::TestWithParam<Method>;

// The widest code is also built with its real instructions, whether or not they run here.
TEST_P(Methods, MatchTheReference) {
  const Method& method = GetParam();
  for (const char* isa : {"avx512vnni", "avx2", "portable"}) {
    const Catalog catalog(parse_workload(method.workload), host_with(isa, 4), method.family);
    Config settings = parse_config(method.settings);
    if (settings.contains("depth_lanes") && number(settings, "depth_lanes") == 0)
      settings["depth_lanes"] = cpu::isa_named(isa).lanes;
    const Program program =
        catalog.generate(catalog.with_settings(catalog.default_candidate(), settings));
    EXPECT_EQ(verified(program, default_max_error(program.workload.out)).reason, "") << isa;
    if (!runs_here(isa) && cpu::host_has("avx2")) {
      EXPECT_NO_THROW(CompileCache().build(program));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Methods, testing::ValuesIn(kMethods),
                         [](const auto& each) { return each.param.name; });

TEST(Families, ADefaultFillsItsVectors) {
  const auto default_for = [](const char* text, int64_t threads) {
    Target target = made_up_target(static_cast<int>(threads));
    target.isa = "avx512";
    return Catalog(parse_workload(text), target).default_candidate();
  };
  EXPECT_EQ(number(default_for("gemm m=3000 n=1 k=1000", 1).config, "depth_lanes"), 16);
  EXPECT_GE(
      number(default_for("conv c=64 k=3 in=99x99 filter=1 stride=2", 1).config, "depth_lanes"), 4);
  EXPECT_EQ(default_for("gemm m=3000 n=3 k=1000 a=km", 1).family, "swapped");
  EXPECT_EQ(
      number(default_for("gemm m=1 n=3000 k=1000 b=nk weights=dynamic", 1).config, "copy_weights"),
      0);
  EXPECT_EQ(number(default_for("gemm m=1 n=2 k=4000000", 8).config, "split_k"), 8);
  EXPECT_EQ(
      number(default_for("conv c=32 k=1 in=100000 filter=1 stride=2", 8).config, "row_threads"), 8);
}

TEST(Families, TheFastInnerProductIsADefaultOnlyWhereItIsKnownToGain) {
  const Workload gemm = parse_workload("gemm m=128 n=768 k=768");
  Target target = made_up_zen4();
  EXPECT_EQ(Catalog(gemm, target).default_candidate().family, "fast_dot");
  EXPECT_EQ(Catalog(gemm, target, kPlainSums).default_candidate().family, "gemm");
  EXPECT_EQ(Catalog(parse_workload("gemm m=1 n=768 k=768"), target).default_candidate().family,
            "gemm");
  target.core = "f6m85";
  EXPECT_EQ(Catalog(gemm, target).default_candidate().family, "gemm");
  EXPECT_THAT(Catalog(gemm, target).starting_points(1e-4),
              testing::Contains(testing::Field(&Candidate::family, "fast_dot")));
}

TEST(Families, OneThatLooksFarSlowerIsNoStartingPoint) {
  const Catalog catalog(parse_workload("conv c=144 k=144 in=56x56 filter=3 pad=1 groups=144"),
                        made_up_target());
  const auto is_direct = testing::Field(&Candidate::family, "direct");
  EXPECT_THAT(catalog.starting_points(1e-4), testing::Not(testing::Contains(is_direct)));
  EXPECT_THAT(catalog.long_shots(1e-4), testing::Contains(is_direct));
}

TEST(Families, StrassenIsSearchedButNeverADefault) {
  for (const char* text :
       {"conv c=1024 k=1024 in=32x32 filter=1", "conv c=4096 k=2048 in=7x7 filter=1",
        "conv c=512 k=256 in=28x28 filter=1 stride=2"}) {
    for (const int64_t threads : {1, 4}) {
      const Catalog catalog(parse_workload(text), host_with(cpu::host_targets()[0].isa, threads));
      EXPECT_NE(catalog.default_candidate().family, "strassen") << text;
      EXPECT_THAT(catalog.starting_points(1e-4),
                  testing::Contains(testing::Field(&Candidate::family, "strassen")));
    }
  }
}

TEST(Families, StrassenPairsTheRowsOfAGemmOnlyWhenItIsNamed) {
  const Workload gemm = parse_workload("gemm m=512 n=1024 k=1024 b=nk");
  EXPECT_EQ(Catalog(gemm, made_up_target()).find("strassen"), nullptr);
  EXPECT_NE(Catalog(gemm, made_up_target(), "strassen").find("strassen"), nullptr);
}

TEST(Families, EveryVarietyBuildsWithClang) {
  if (!find_program("clang++")) return skip_for_lack("clang++ is not installed");
  const ScopedVariable compiler("HONE_CXX", "clang++");
  WorkloadGenerator generator = generator_for("clang");
  for (const auto& [family, isa, dtypes] : varieties()) {
    const Workload workload = generator.workload(*family, dtypes);
    if (runs_here(isa)) {
      expect_sample_right(workload, host_with(isa, 2), *family, generator);
    } else if (cpu::host_has("avx2")) {
      const Catalog catalog(workload, host_with(isa, 2), family->name());
      EXPECT_NO_THROW(CompileCache().build(catalog.generate(catalog.default_candidate())));
    }
  }
}

TEST(Families, EverySpaceHasADefaultForAnyNumberOfThreadsAndOnAGpu) {
  WorkloadGenerator generator(3);
  for (const BackendId backend : {BackendId::cpu, BackendId::cuda}) {
    for (const Family* family : families_of(backend)) {
      for (int i = 0; i < 10; ++i) {
        Target target = backend == BackendId::cpu
                            ? made_up_target(static_cast<int>(generator.from(1, 192)))
                            : made_up_gpu(i % 2 == 0 ? 61 : 90);
        if (backend == BackendId::cpu && i % 2 == 0) target = made_up_zen4(target.threads);
        const Catalog catalog(generator.workload(*family), target);
        EXPECT_TRUE(catalog.contains(catalog.default_candidate()));
      }
    }
  }
}

TEST(Families, AGpuSaysWhatItDoesNotServe) {
  const auto refusal = [](const char* text) -> std::string {
    try {
      return Catalog(parse_workload(text), made_up_gpu(90)).default_candidate().family;
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_THAT(refusal("gemm m=1:8 n=8 k=8"), HasSubstr("needs fixed sizes"));
  EXPECT_THAT(refusal("attention q=1:8 kv=8 dim=8"), HasSubstr("needs fixed sizes"));
  EXPECT_EQ(refusal("gemm m=1 n=8 k=32 dtype=f32i4"), "low_bit");
}

TEST(Families, AKernelThatIsWrongAtOneSizeFailsItsCheck) {
  const Catalog catalog(parse_workload("attention heads=2 q=5 kv=1:30 dim=8"),
                        host_with("portable", 1));
  Program program = catalog.generate(catalog.default_candidate());
  std::string& source = program.code.files.edit().at(program.code.main_file);
  const std::string read = "chosen<KV_AT>(arguments[kSizes], KV)";
  source.replace(source.find(read), read.size(), fmt::format("{0} == 13 ? 12 : {0}", read));
  EXPECT_THAT(verified(program, 1e-4).reason, HasSubstr("at kv=13"));
}

TEST(Families, EveryOperatorHasOneOnTheCpu) {
  for (const Operator* op : all_operators()) {
    EXPECT_TRUE(std::ranges::any_of(all_families(), [&](const Family* family) {
      return family->is_for(*op) && family->runs_on(BackendId::cpu);
    })) << op->words().front();
  }
}

}  // namespace
}  // namespace hone::test
