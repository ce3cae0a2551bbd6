// Holds the OpenCL kernels to the reference on this machine's first device, which in CI is PoCL,
// and under Oclgrind.
#include "kernels/compile/compile_cache.h"
#include "kernels/opencl/build_options.h"
#include "kernels/opencl/devices.h"
#include "kernels/opencl/kernel.h"
#include "kernels/verify/verifier.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

// Arm's functions in plain OpenCL.
constexpr const char* kArmDot = R"(
#define DOT(In, Out) \
  static Out __attribute__((overloadable)) arm_dot(In a, In b) { \
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; } \
  static Out __attribute__((overloadable)) arm_dot_acc(In a, In b, Out sum) { return sum + arm_dot(a, b); }
DOT(char4, int) DOT(uchar4, uint)
)";

// Half arithmetic in plain OpenCL. A double holds a product and its sum, so it is rounded once.
constexpr const char* kHalfArithmetic = R"(
#undef HAS_HALVES
#define HAS_HALVES 1
typedef struct { uint bits; } Pair;
#undef as_half2
#define as_half2(word) ((Pair){word})
static uint __attribute__((overloadable)) fma(Pair a, Pair b, Pair c) {
#define WIDENED(pair) convert_double2(vload_half2(0, (const half*)&pair.bits))
  uint sums;
  vstore_half2_rte(WIDENED(a) * WIDENED(b) + WIDENED(c), 0, (half*)&sums);
  return sums;
}
)";

void prepend(Program& program, const std::string& text) {
  program.code.files.edit().at(program.code.main_file).insert(0, text + "\n");
}

Target mali(const std::string& model) {
  return opencl::target_named("Mali-" + model + " r0p0", true, 4);
}

Program default_of(const std::string& workload, const Target& target, const std::string& family,
                   const std::string& settings = "") {
  const Catalog catalog(parse_workload(workload), target, family);
  return catalog.generate(
      catalog.with_settings(catalog.default_candidate(), parse_config(settings)));
}

class OpenCl : public testing::Test {
 protected:
  void SetUp() override {
    try {
      target_ = opencl::list_devices()[0].target;
    } catch (const Error& error) {
      return skip_for_lack(error.what());
    }
  }

  Target target_;
};

class OpenClFamily : public OpenCl, public testing::WithParamInterface<const Family*> {};

TEST_P(OpenClFamily, IsRightOnAwkwardWorkloadsUnderTheDefault) {
  expect_awkward_right(target_, *GetParam(), 0, {}, GetParam()->runs_on(BackendId::cuda) ? 4 : 1);
}

TEST_P(OpenClFamily, MatchesTheReferenceUnderRandomConfigsOfEveryKindOfDevice) {
  WorkloadGenerator generator = generator_for("opencl " + GetParam()->name());
  const std::array targets = {target_, mali("T860"), mali("G52"), mali("G610")};
  for (int64_t i = test_cases(GetParam()->name() == "vector" ? 8 : 4); i > 0; --i)
    expect_sample_right(generator.workload(*GetParam()), targets[i % 4], *GetParam(), generator);
}

class OpenClWinogradErrors : public OpenCl, public testing::WithParamInterface<PublishedErrors> {};

// With float64 only the weights' transform is more exact, so one shape stands for the others.
TEST_F(OpenCl, WinogradsErrorsAreWithinATenthOfThoseThatTvmPublished) {
  for (const PublishedErrors& published : published_errors()) {
    if (is_exhaustive() || &published == &published_errors().back())
      expect_within_a_tenth(published, target_);
  }
}

TEST_P(OpenClWinogradErrors, AreSoWithoutFloat64AsOnAMali) {
  expect_within_a_tenth(GetParam(), mali("G610"),
                        [](Program& program) { prepend(program, "#undef cl_khr_fp64"); });
}

TEST_F(OpenCl, ArmsDotProductGivesExactSumsForEveryKindOfByte) {
  int level = 2;
  for (const auto& [dtype, family] : {std::pair{"s8s8", "vector"},
                                      {"u8s8", "vector"},
                                      {"u8u8", "vector"},
                                      {"u8s8", "tiled"},
                                      {"u8s8", "vector"}}) {
    Program program = default_of(
        std::string("conv c=22 k=9 in=6x7 filter=3 pad=1 quant=channel out=s32 dtype=") + dtype,
        mali("G610"), family);
    prepend(program, kArmDot);
    prepend(program,
            fmt::format("#undef ARM_DOT_LEVEL\n#define ARM_DOT_LEVEL {}", level = 3 - level));
    EXPECT_EQ(verified(program, 1e-4).reason, "") << dtype << " " << family;
  }
  Program broken = default_of("gemm m=4 n=4 k=8 dtype=s8s8", mali("G610"), "vector");
  prepend(broken, "#undef ARM_DOT_LEVEL\n#define ARM_DOT_LEVEL 1\n#define arm_dot(a, b) 0");
  EXPECT_EQ(verified(broken, 1e-4).status, Status::wrong_result);
}

TEST_F(OpenCl, AMaliReadsHalvesWhereTheyLie) {
  for (const std::string dtype : {"f16", "bf16"}) {
    const Program program =
        default_of("conv c=24 k=20 in=9x9 filter=3 pad=1 dtype=" + dtype, mali("G610"), "vector");
    EXPECT_THAT(program.run,
                testing::Each(testing::Field(&Launch::entry, testing::Ne("stage_input"))));
    EXPECT_EQ(verified(program, default_max_error(program.workload.out)).reason, "") << dtype;
  }
}

TEST_F(OpenCl, HalfArithmeticKeepsItsOwnBoundButNotThatOfF32Sums) {
  for (const auto& [workload, settings] :
       {std::pair{"conv c=40 k=20 in=9x9 filter=3 pad=1 epilogue=bias+relu", "load_words=4"},
        {"gemm m=5 n=9 k=1001 out=f32", "load_words=1 split_k=2 weights_in_image=1"}}) {
    Program program =
        default_of(workload + std::string(" dtype=f16acc16"), mali("G610"), "vector", settings);
    prepend(program, kHalfArithmetic);
    const double bound = default_max_error(program.workload.out);
    EXPECT_EQ(verified(program, bound).reason, "") << workload;
    program.workload.dtype = DataType::f16;
    EXPECT_EQ(verified(program, bound).status, Status::wrong_result) << workload;
  }
}

TEST_F(OpenCl, AMaliCanReadItsWeightsAsAnImage) {
  for (const auto& [workload, settings] :
       {std::pair{"conv c=24 k=20 in=9x9 filter=3 pad=1 groups=2", "vector_width=4"},
        {"gemm batch=2 m=7 n=70 k=600 dtype=u8s8 quant=channel out=u8",
         "vector_width=16 split_k=2"},
        {"deconv c=10 k=9 in=5x5 filter=3 stride=2 dtype=f16", "vector_width=8"}}) {
    const Program program =
        default_of(workload, mali("G610"), "vector", settings + std::string(" weights_in_image=1"));
    EXPECT_THAT(program.run, testing::Contains(testing::Field(&Launch::ends_in_image, true)));
    EXPECT_EQ(parse_program(to_json_text(program)), program);
    EXPECT_EQ(verified(program, default_max_error(program.workload.out)).reason, "") << workload;
  }
}

TEST_F(OpenCl, ALargeLaunchOnAMaliComesInSlices) {
  const Program program =
      default_of("conv c=64 k=64 in=48x48 filter=3 pad=1", mali("T860"), "vector");
  const Launch& launch = program.run.back();
  ASSERT_GT(launch.slice, 0);
  EXPECT_LT(launch.slice, launch.grid[0]);
  EXPECT_EQ(parse_program(to_json_text(program)), program);
  EXPECT_EQ(verified(program, 1e-4).reason, "");
}

TEST_F(OpenCl, ALaunchThatIsTooLongOrTooWideIsRefused) {
  Program program = default_of("gemm m=1 n=1 k=1", target_, "vector");
  const Library library = CompileCache().build(program).value();
  const auto tensors = opencl::make_tensors(program.workload, 0, 1e-9);
  EXPECT_THAT(error_of([&] { tensors->load(program, library.path)->prepare(); }, ErrorKind::failed),
              HasSubstr("the GPU's watchdog may allow only"));
  program.run.back().group = {1 << 20};
  EXPECT_THAT(error_of([&] { tensors->load(program, library.path); }, ErrorKind::failed),
              HasSubstr("threads in a group, but the device allows"));
}

TEST_F(OpenCl, AKernelStillRunsAfterAnotherWasVerifiedOnItsTensors) {
  const Program program = default_of("gemm m=1 n=1 k=1", target_, "vector");
  const Library library = CompileCache().build(program).value();
  Verifier verifier(program.workload, {BackendId::opencl});
  const auto first = verifier.load(program, library.path);
  ASSERT_EQ(verifier.verify(*first, 1e-4).reason, "");
  ASSERT_EQ(verifier.verify(*verifier.load(program, library.path), 1e-4).reason, "");
  first->take_samples(0, Cache::warm);
  EXPECT_EQ(verifier.inspect(*first, 1e-4).reason, "");
}

TEST_F(OpenCl, ACompileErrorNamesTheFileAndTheLine) {
  Program program = default_of("gemm m=1 n=1 k=1", target_, "vector");
  program.code.files.edit().at("kernels/gpu/device/rows.h").insert(0, "\n\n#error on purpose\n");
  EXPECT_THAT(error_of([&] { CompileCache().build(program); }, ErrorKind::failed),
              testing::ContainsRegex("kernels/gpu/device/rows.h:3:.*on purpose"));
}

TEST(OpenClTimes, ComeFromTheHostWhenTheEventsAreImplausible) {
  EXPECT_EQ(opencl::trusted_seconds(0.009, 0.010), 0.009);
  EXPECT_EQ(opencl::trusted_seconds(20e-6, 300e-6), 20e-6);
  for (const double wrong : {0.0, 0.010 / 42, 0.5})
    EXPECT_EQ(opencl::trusted_seconds(wrong, 0.010), 0.010);
}

TEST(Mali, EveryNameOfOneGpuGivesOneTargetWithItsGeneration) {
  for (const char* name : {"Mali-G610 r0p0", "Mali-G610 MC6 r0p0", "Mali-G610 (Panfrost)",
                           "Mali-G610", "Mali-LODX r0p0"})
    EXPECT_EQ(opencl::target_named(name, true, 4).name(), "opencl-mali-g610-4cu-valhall");
  EXPECT_EQ(opencl::target_named("Mali-G715-Immortalis MC11", true, 11).model, "Mali-G715");
  EXPECT_EQ(mali("T860").isa, "midgard");
  EXPECT_EQ(mali("TODX").name(), "opencl-mali-g710-4cu-valhall");
  EXPECT_EQ(mali("TGOx").isa, "bifrost");
  EXPECT_EQ(mali("G76").isa, "bifrost");
  EXPECT_EQ(opencl::target_named("Radeon", true, 4).isa, "gpu");
}

TEST(Mali, GetsTheDotProductsThatItLists) {
  EXPECT_THAT(hone_build_options("cl_khr_fp16"), HasSubstr("HAS_HALVES=1 -DARM_DOT_LEVEL=0"));
  EXPECT_THAT(hone_build_options("cl_arm_integer_dot_product_int8"),
              HasSubstr("HAS_HALVES=0 -DARM_DOT_LEVEL=1"));
  EXPECT_THAT(hone_build_options(
                  "cl_arm_integer_dot_product_int8 cl_arm_integer_dot_product_accumulate_int8"),
              HasSubstr("ARM_DOT_LEVEL=2"));
}

TEST(Mali, DefaultsUseNoLocalMemoryAndGrowWithTheGeneration) {
  std::vector<int64_t> sums;
  for (const char* model : {"T860", "G52", "G610"}) {
    const Candidate chosen =
        Catalog(parse_workload("gemm m=1024 n=1024 k=1024"), mali(model)).default_candidate();
    ASSERT_EQ(chosen.family, "vector");
    EXPECT_EQ(number(chosen.config, "use_local_memory"), 0);
    EXPECT_EQ(number(chosen.config, "vector_width"), 4);
    sums.push_back(number(chosen.config, "rows_per_thread") *
                   number(chosen.config, "vectors_per_thread") * 4);
    WorkloadGenerator generator(1);
    const Families families = families_of(BackendId::opencl);
    for (size_t i = 0; i < 10 * families.size(); ++i) {
      const Catalog catalog(generator.workload(*families[i % families.size()]), mali(model));
      for (const Launch& launch : catalog.generate(catalog.default_candidate()).run)
        EXPECT_LE(launch.group[0], 64) << to_text(catalog.workload());
    }
  }
  EXPECT_THAT(sums, ElementsAre(16, 24, 32));
}

// The runner and the compiler get Oclgrind as their only platform.
class Oclgrind : public testing::TestWithParam<const Family*> {
 protected:
  void SetUp() override {
    const char* driver = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
    if (!std::filesystem::exists(driver)) return skip_for_lack("Oclgrind is not installed");
    write_file(folder_.path() / "oclgrind.icd", driver);
    ASSERT_TRUE(opencl::list_devices()[0].target.emulated);
  }
  // Of all that `check` verifies.
  std::string findings(const std::function<void()>& check) const {
    const InRunner runner(this_program().parent_path() / "hone-worker");
    check();
    return printable(read_file(folder_.path() / "log", SIZE_MAX), 3000);
  }

  ScratchFolder folder_;
  ScopedVariable vendors_{"OCL_ICD_VENDORS", folder_.path()};
  ScopedVariable races_{"OCLGRIND_DATA_RACES", "1"};
  ScopedVariable log_{"OCLGRIND_LOG", folder_.path() / "log"};
};

TEST_P(Oclgrind, FindsNoRaceAndNoAccessOutOfBounds) {
  WorkloadGenerator generator = generator_for("oclgrind " + GetParam()->name());
  for (int64_t i = test_cases(GetParam()->name() == "vector" ? 10 : 5); i > 0;) {
    const Workload workload = generator.workload(*GetParam());
    const int64_t steps = workload.op().steps(workload);
    if (steps > 20'000 || steps < 500) continue;
    EXPECT_EQ(
        findings([&] { expect_sample_right(workload, mali("G610"), *GetParam(), generator); }), "");
    --i;
  }
}

TEST_F(Oclgrind, FindsNothingInHalfSumsThatReadAnImage) {
  Program program =
      default_of("gemm m=5 n=9 k=301 dtype=f16acc16", mali("G610"), "vector", "weights_in_image=1");
  prepend(program, kHalfArithmetic);
  EXPECT_EQ(findings([&] { EXPECT_EQ(verified(program, 1e-3).reason, ""); }), "");
}

TEST_F(Oclgrind, WouldFindThem) {
  const Program right = default_of("gemm m=7 n=8 k=40", mali("G610"), "vector",
                                   "use_local_memory=1 row_threads=2 rows_per_thread=4");
  EXPECT_EQ(findings([&] { EXPECT_EQ(verified(right, 1e-4).reason, ""); }), "");
  for (const auto& [text, mistake, finding] :
       {std::tuple<std::string, const char*, const char*>{"synchronise();\n      add_steps",
                                                          "add_steps", "data race"},
        {"least(row, ROWS - 1)", "row", "Invalid read"}}) {
    Program wrong = right;
    std::string& source = wrong.code.files.edit().at("kernels/opencl/device/vector_tile.h");
    source.replace(source.find(text), text.size(), mistake);
    EXPECT_THAT(findings([&] { verified(wrong, 1e-4); }), HasSubstr(finding));
  }
}

const auto kNamed = [](const auto& each) { return each.param->name(); };
INSTANTIATE_TEST_SUITE_P(OpenCl, OpenClFamily, testing::ValuesIn(families_of(BackendId::opencl)),
                         kNamed);
INSTANTIATE_TEST_SUITE_P(OpenCl, Oclgrind, testing::ValuesIn(families_of(BackendId::opencl)),
                         kNamed);
INSTANTIATE_TEST_SUITE_P(OpenCl, OpenClWinogradErrors, testing::ValuesIn(published_errors()));

}  // namespace
}  // namespace hone::test
