// Layers of real size on the CPU, with the data that once spoilt their outputs.
#include <cmath>

#include "kernels/cpu/host.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

class GuardCases : public testing::Test {
 protected:
  void take(const std::string& text, const std::string& family, int64_t least = -999) {
    const Workload workload = parse_workload(text);
    const Catalog catalog(workload, cpu::host_targets()[0], family);
    program_ = catalog.generate(catalog.default_candidate());
    for (const Role role : {Role::input, Role::weights}) {
      values_[role].resize(tensor_of(workload, role).elements());
      for (double& value : values_[role])
        value = static_cast<double>(generator_.from(least, 999)) / 1024;
    }
  }
  Values output() const { return output_of(program_, values_); }
  Values& input() { return values_[Role::input]; }

  Program program_;
  TensorValues values_;
  WorkloadGenerator generator_ = generator_for("guard cases");
};

TEST_F(GuardCases, OneNanOrInfinityReachesNinePixels) {
  take("conv c=64 k=64 in=56x56 filter=3x3 pad=1", "winograd", 1);
  for (const double odd : {double{NAN}, double{INFINITY}}) {
    input()[size_t{20 * 56 + 20} * 64] = odd;
    const Values found = output();
    EXPECT_EQ(std::ranges::count_if(found, [](double value) { return std::isnan(value); }),
              std::isnan(odd) ? 576 : 0);
    EXPECT_EQ(std::ranges::count(found, INFINITY), std::isnan(odd) ? 0 : 576);
  }
}

TEST_F(GuardCases, AnImageOfNanLeavesTheOtherAsItWas) {
  take("conv n=2 c=512 k=512 in=14x14 filter=1x1", "strassen");
  const Values before = output();
  std::fill_n(input().begin(), input().size() / 2, NAN);
  const Values after = output();
  const ptrdiff_t half = std::ssize(before) / 2;
  EXPECT_TRUE(std::equal(before.begin() + half, before.end(), after.begin() + half));
}

// Large tiles come closest to the bound, with filters whose weight lies in one tap or one phase.
TEST_F(GuardCases, LargeTilesKeepTheRules) {
  for (const auto& [text, knobs] :
       {std::pair{"conv c=128 k=128 in=28x28 filter=3 pad=1", "tile=6"},
        {"conv c=128 k=128 in=28x28 filter=3 pad=1", "tile=7 shorter=1"},
        {"conv c=32 k=32 in=30x30 filter=7 pad=3", "tile=3"},
        {"conv c=64 k=64 in=56x56 filter=3 stride=2 pad=1", "tile=6"}}) {
    const Catalog catalog(parse_workload(text), cpu::host_targets()[0], "winograd");
    const Candidate candidate =
        catalog.with_settings(catalog.default_candidate(), parse_config(knobs));
    EXPECT_EQ(verified(catalog.generate(candidate), kDefaultMaxError).reason, "") << text;
  }
}

}  // namespace
}  // namespace hone::test
