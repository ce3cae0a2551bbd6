// Holds the GPU kernels to the reference, through the production runtime: on the emulator, and on a
// real GPU where there is one.
#include "kernels/cuda/gpus.h"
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
    if (target_.emulated != emulated_.has_value())
      GTEST_SKIP() << "another test has loaded the other driver";
  }

  const Subject& subject() const { return std::get<1>(this->GetParam()); }

  std::optional<EmulatedGpu> emulated_;
  Target target_;
};

auto each_family(const std::vector<int>& architectures) {
  return testing::Combine(testing::ValuesIn(architectures),
                          testing::ValuesIn(families_of(BackendId::cuda)));
}

std::string name_of(const testing::TestParamInfo<std::tuple<int, const Family*>>& info) {
  const auto& [architecture, family] = info.param;
  return family->name() + (architecture == kReal ? "" : fmt::format("_sm_{}", architecture));
}

using RandomGpuKernels = OnGpu<const Family*>;

TEST_P(RandomGpuKernels, MatchTheReference) {
  const Family& family = *subject();
  WorkloadGenerator generator = generator_for(family.name() + target_.isa);
  for (int64_t i = test_cases(family.name() == "tensor_core" ? 12 : 7); i > 0; --i) {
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
      parse_workload("conv n=2 c=12 k=10 in=5x6x7 filter=3 pad=1 groups=2 dtype=f16"), target_,
      subject()->name());
  Program program = catalog.generate(catalog.default_candidate());
  ASSERT_EQ(program.code.constants.erase("NARROW_INDEX"), 1);
  EXPECT_EQ(verified(program, 1e-3).reason, "");
  const Catalog large(parse_workload("conv n=64 c=32 k=32 in=1024x1024 filter=3 dtype=f16"),
                      target_, subject()->name());
  EXPECT_FALSE(large.generate(large.default_candidate()).code.constants.contains("NARROW_INDEX"));
}

TEST(Emulator, CatchesTheMistakesOfAPipeline) {
  const EmulatedGpu gpu;
  const Catalog catalog(parse_workload("gemm m=64 n=64 k=256 dtype=f16"),
                        cuda::find_gpus()[0].target, "tensor_core");
  const Program right = catalog.generate(catalog.with_settings(
      catalog.default_candidate(),
      parse_config("row_warps=2 column_warps=2 depth_block=8 stages=3 split_k=1")));
  EXPECT_TRUE(verified(right, 1e-3).ok());
  for (const auto& [text, mistake] :
       {std::pair<std::string, std::string>{"synchronise();\n  if (STAGES > 1)", "if (STAGES > 1)"},
        {"STAGES - 2 : 0", "STAGES - 1 : 0"},
        {"load_tile(block, tile + STAGES - 1)", "load_tile(block, tile + STAGES)"}}) {
    Program wrong = right;
    std::string& source = wrong.code.files.at("kernels/gpu/device/pipeline.h");
    source.replace(source.find(text), text.size(), mistake);
    EXPECT_EQ(verified(wrong, 1e-3).status, Status::wrong_result) << mistake;
  }
}

// sm_75 has other tensor-core instructions, and no cp.async.
INSTANTIATE_TEST_SUITE_P(Emulated, RandomGpuKernels, each_family({75, 80}), name_of);
INSTANTIATE_TEST_SUITE_P(Emulated, AwkwardOnGpu, each_family({80}), name_of);
INSTANTIATE_TEST_SUITE_P(Emulated, GpuOffsets, each_family({80}), name_of);
INSTANTIATE_TEST_SUITE_P(Emulated, GpuWinogradErrors,
                         testing::Combine(testing::Values(80),
                                          testing::ValuesIn(published_errors())));
INSTANTIATE_TEST_SUITE_P(RealGpu, RandomGpuKernels, each_family({kReal}), name_of);
INSTANTIATE_TEST_SUITE_P(RealGpu, AwkwardOnGpu, each_family({kReal}), name_of);
INSTANTIATE_TEST_SUITE_P(RealGpu, GpuOffsets, each_family({kReal}), name_of);
INSTANTIATE_TEST_SUITE_P(RealGpu, GpuWinogradErrors,
                         testing::Combine(testing::Values(kReal),
                                          testing::ValuesIn(published_errors())));

}  // namespace
}  // namespace hone::test
