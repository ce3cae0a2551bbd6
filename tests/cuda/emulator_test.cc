// The emulator must catch the mistakes that a real GPU would punish only now and then.
#include "kernels/cuda/gpus.h"
#include "tests/support/gpus.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

struct Mistake {
  const char* name;
  const char* settings;
  const char* file;
  std::string right;
  const char* wrong;
  const char* trap;  // Without one, the result is wrong.
};

constexpr const char* kMma = "row_warps=2 column_warps=2 depth_block=8 stages=3 split_k=1";
constexpr const char* kRing =
    "tma=0 warpgroups=2 rows_per_warpgroup=64 depth_block=8 stages=3 split_k=1";
constexpr const char* kTma =
    "tma=1 cluster=2 warpgroups=1 rows_per_warpgroup=64 depth_block=8 stages=3 split_k=1";
constexpr const char* kPipeline = "kernels/gpu/device/pipeline.h";
constexpr const char* kWarpgroup = "kernels/cuda/hopper/warpgroup.h";
constexpr const char* kRingFile = "kernels/cuda/hopper/ring.h";
constexpr const char* kTmaFile = "kernels/cuda/hopper/tma.h";

const std::vector<Mistake> kMistakes = {
    {"NoBarrier", kMma, "kernels/cuda/tensor_core/device.cc", "synchronise();", "", nullptr},
    {"AShortWait", kMma, kPipeline, "TILES_AHEAD - 1 : 0", "TILES_AHEAD : 0", nullptr},
    {"ACopyTooEarly", kMma, kPipeline, "tile + TILES_AHEAD)", "tile + STAGES)", nullptr},
    {"AnotherStride", kTma, kWarpgroup, "8 * line_bytes;", "0;", nullptr},
    {"NoWgmmaFence", kRing, kWarpgroup, "wgmma_fence();", "", "no wgmma.fence"},
    {"NoProxyFence", kRing, kRingFile, "fence_async_proxy();", "", "no fence.proxy.async"},
    {"NoLastWait", kRing, kRingFile, "wgmma_wait<0>();", "", "without waiting for its wgmma"},
    {"AStageRefilledInUse", kRing, kRingFile, "wgmma_wait<BUSY_STAGES>();", "",
     "written to while a wgmma reads it"},
    {"AStageGivenBackInUse", kTma, kTmaFile, "wgmma_wait<1>();", "wgmma_wait<2>();",
     "written to while a wgmma reads it"},
    {"BarriersWithoutAFence", kTma, kTmaFile, "fence_async_proxy();", "", "no fence has followed"},
    {"BytesThatNeverCome", kTma, kTmaFile, "full_barrier(at), kStageBytes)",
     "full_barrier(at), kStageBytes + 16)", "trapped itself"},
    {"AnEndBeforeTheCluster", kTma, kTmaFile, "CLUSTER > 1 && i < STAGES", "false",
     "after its end"}};

using EmulatorCatches = testing::TestWithParam<Mistake>;

TEST_P(EmulatorCatches, This) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Mistake& mistake = GetParam();
  const EmulatedGpu gpu(90);
  const Catalog catalog(parse_workload("gemm m=128 n=64 k=128 dtype=f16"),
                        cuda::find_gpus()[0].target,
                        mistake.settings == kMma ? "tensor_core" : "hopper");
  Program program = catalog.generate(
      catalog.with_settings(catalog.default_candidate(), parse_config(mistake.settings)));
  EXPECT_EQ(verified(program, 1e-3).reason, "");
  std::string& source = program.code.files.edit().at(mistake.file);
  source.replace(source.find(mistake.right), mistake.right.size(), mistake.wrong);
  if (mistake.trap == nullptr) {
    EXPECT_EQ(verified(program, 1e-3).status, Status::wrong_result);
  } else {
    EXPECT_DEATH(verified(program, 1e-3), mistake.trap);
  }
}

INSTANTIATE_TEST_SUITE_P(Emulated, EmulatorCatches, testing::ValuesIn(kMistakes),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace hone::test
