// Holds the GPU kernels to the reference, through the production runtime: on the emulator, and on a
// real GPU where there is one.
#include "kernels/cuda/gpus.h"
#include "schema/ops/conv.h"
#include "tests/support/gpus.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

constexpr int kReal = 0;

// The parameter is an emulated architecture, or kReal, and what to test on it.
template <class Subject>
class OnGpu : public testing::TestWithParam<std::tuple<int, Subject>> {
 protected:
  void SetUp() override {
    const int architecture = std::get<0>(this->GetParam());
    if (architecture != kReal) emulated_.emplace(architecture);
    try {
      target_ = cuda::find_gpus()[0].target;
    } catch (const Error& error) {
      if (architecture != kReal) throw;
      GTEST_SKIP() << error.what();
    }
    // Whoever starts the tests may have chosen the stand-in for them all.
    if (target_.emulated != environment_variable("HONE_EMULATED_ARCHITECTURE").has_value())
      GTEST_SKIP() << "another test has loaded the other driver";
    if constexpr (std::is_pointer_v<Subject>) {
      if (!is_on(*subject(), target_.isa))
        GTEST_SKIP() << "this GPU lacks the family's instructions";
    }
  }

  const Subject& subject() const { return std::get<1>(this->GetParam()); }

  std::optional<EmulatedGpu> emulated_;
  Target target_;
};

// A family runs on the first of the architectures that has it. Products have other code on sm_75,
// and so run there as well.
auto each_family(const std::vector<int>& architectures, bool only_products = false) {
  std::vector<std::tuple<int, const Family*>> all;
  for (const Family* family : families_of(BackendId::cuda)) {
    if (only_products && !family->is_for(Conv::op())) continue;
    for (const int architecture : architectures) {
      if (architecture != kReal && !is_on(*family, fmt::format("sm_{}", architecture))) continue;
      if (architecture == 75 && !family->is_for(Conv::op())) continue;
      all.emplace_back(architecture, family);
      if (architecture != 75) break;
    }
  }
  return testing::ValuesIn(all);
}

std::string name_of(const testing::TestParamInfo<std::tuple<int, const Family*>>& info) {
  const auto& [architecture, family] = info.param;
  return family->name() + (architecture == kReal ? "" : fmt::format("_sm_{}", architecture));
}

using RandomGpuKernels = OnGpu<const Family*>;

TEST_P(RandomGpuKernels, MatchTheReference) {
  const Family& family = *subject();
  WorkloadGenerator generator = generator_for(family.name() + target_.isa);
  for (int64_t i = test_cases(family.name() == "tensor_core" || family.name() == "hopper" ? 14 : 7);
       i > 0; --i) {
    expect_sample_right(generator.workload(family, {}, target_.isa), target_, family, generator);
  }
}

using AwkwardOnGpu = OnGpu<const Family*>;

TEST_P(AwkwardOnGpu, IsRightUnderTheDefault) {
  expect_awkward_right(target_, *subject(), emulated_ ? 0 : 1);
}

using GpuWinogradErrors = OnGpu<PublishedErrors>;

TEST_P(GpuWinogradErrors, AreWithinATenthOfThoseThatTvmPublished) {
  expect_within_a_tenth(subject(), target_);
}

using GpuOffsets = OnGpu<const Family*>;

// Tensors that need them are too large for a test, but the code is the same.
TEST_P(GpuOffsets, CanBe64BitsWide) {
  const Catalog catalog(
      parse_workload("conv n=2 c=12 k=10 in=2x2x2 filter=3 pad=1 groups=2 dtype=f16"), target_,
      subject()->name());
  Program program = catalog.generate(catalog.default_candidate());
  ASSERT_EQ(program.code.constants.erase("NARROW_INDEX"), 1);
  EXPECT_EQ(verified(program, 1e-3).reason, "");
  const Catalog large(parse_workload(subject()->name() == "gemv"
                                         ? "gemm m=1 n=32768 k=32768 dtype=f16"
                                         : "conv n=64 c=32 k=32 in=1024x1024 filter=3 dtype=f16"),
                      target_, subject()->name());
  EXPECT_FALSE(large.generate(large.default_candidate()).code.constants.contains("NARROW_INDEX"));
}

// The first is a workload, and the second its family and settings.
using Form = std::pair<const char*, const char*>;
using GpuForms = OnGpu<Form>;

// Each of these takes a way that few random workloads do, and checks that it is taken.
TEST_P(GpuForms, AreRight) {
  const std::vector<std::string> words = split_words(subject().second);
  const auto family = std::ranges::find(all_families(), words[0], &Family::name);
  if (!is_on(**family, target_.isa)) GTEST_SKIP() << "this GPU lacks the family's instructions";
  const Workload workload = parse_workload(subject().first);
  const Catalog catalog(workload, target_, words[0]);
  const Program program = catalog.generate(catalog.with_settings(
      catalog.default_candidate(), parse_config(join({words.begin() + 1, words.end()}, " "))));
  if (workload.weights == Weights::dynamic) {
    EXPECT_EQ(program.run.size(), 1) << "the weights are not read where they lie";
  }
  EXPECT_EQ(parse_program(to_json_text(program)), program);
  EXPECT_EQ(verified(program, default_max_error(workload.out)).reason, "");
}

const std::vector<Form> kForms = {
    {"gemm m=700 n=264 k=72 dtype=f16 epilogue=bias+add+relu",
     "hopper tma=1 cluster=2 warpgroups=2 rows_per_warpgroup=64 block_columns=64 raster=4 stages=3 "
     "depth_block=16"},
    {"gemm m=128 n=136 k=200 batch=2 weights=dynamic dtype=bf16",
     "hopper tma=1 cluster=2 warpgroups=1 rows_per_warpgroup=64 block_columns=128 split_k=1"},
    {"gemm m=70 n=200 k=88 weights=dynamic dtype=f16", "hopper tma=0 block_columns=192 split_k=1"},
    {"gemm m=70 n=40 k=36 b=nk weights=dynamic dtype=tf32", "hopper tma=1 split_k=1"},
    {"conv n=3 c=24 k=32 in=9x8 filter=3x2 stride=2x1 dilation=1x2 pad=1:0x2:1 dtype=f16",
     "hopper tma=1"},
    {"conv n=2 c=64 k=64 in=3x5x6 filter=2x3x3 pad=1 groups=2 dtype=u8s8 out=u8 quant=channel "
     "epilogue=bias+add",
     "hopper tma=1 block_columns=32"},
    {"gemm m=40 n=72 k=88 batch=2 weights=dynamic dtype=f16 epilogue=add",
     "tensor_core columns_per_warp=32 split_k=1"},
    {"gemm m=40 n=24 k=88 weights=dynamic dtype=bf16",
     "tensor_core columns_per_warp=16 column_warps=1 split_k=1"},
    {"gemm m=40 n=37 k=44 weights=dynamic dtype=tf32", "tensor_core split_k=1"},
    {"gemm m=40 n=37 k=44 weights=dynamic", "tiled split_k=1"},
    {"gemm m=3 n=72 k=200 batch=2 weights=dynamic dtype=f16",
     "gemv columns_per_thread=8 split_k=1"},
    {"conv c=24 k=24 in=7x9 filter=3 pad=1 groups=24 dtype=f16 epilogue=add",
     "grouped channels_per_thread=8"},
    {"conv c=32 k=32 in=7x9 filter=3 stride=2 groups=32 dtype=u8s8 out=u8 quant=channel",
     "grouped channels_per_thread=16"}};

std::string form_name(const testing::TestParamInfo<std::tuple<int, Form>>& info) {
  return fmt::format("{}_{}", split_words(std::get<1>(info.param).second)[0], info.index);
}

// sm_75 has other tensor-core instructions, and no cp.async.
INSTANTIATE_TEST_SUITE_P(Emulated, RandomGpuKernels, each_family({75, 80, 90}), name_of);
INSTANTIATE_TEST_SUITE_P(Emulated, AwkwardOnGpu, each_family({80, 90}), name_of);
INSTANTIATE_TEST_SUITE_P(Emulated, GpuOffsets, each_family({80, 90}, true), name_of);
INSTANTIATE_TEST_SUITE_P(Emulated, GpuWinogradErrors,
                         testing::Combine(testing::Values(80),
                                          testing::ValuesIn(published_errors())));
INSTANTIATE_TEST_SUITE_P(Emulated, GpuForms,
                         testing::Combine(testing::Values(90), testing::ValuesIn(kForms)),
                         form_name);
INSTANTIATE_TEST_SUITE_P(RealGpu, GpuForms,
                         testing::Combine(testing::Values(kReal), testing::ValuesIn(kForms)),
                         form_name);
INSTANTIATE_TEST_SUITE_P(RealGpu, RandomGpuKernels, each_family({kReal}), name_of);
INSTANTIATE_TEST_SUITE_P(RealGpu, AwkwardOnGpu, each_family({kReal}), name_of);
INSTANTIATE_TEST_SUITE_P(RealGpu, GpuOffsets, each_family({kReal}, true), name_of);
INSTANTIATE_TEST_SUITE_P(RealGpu, GpuWinogradErrors,
                         testing::Combine(testing::Values(kReal),
                                          testing::ValuesIn(published_errors())));

}  // namespace
}  // namespace hone::test
