// Holds every family of every back end to the rules of docs/numbers.md.
#include "kernels/space/number_rules.h"

#include <cmath>
#include <set>

#include "kernels/cpu/host.h"
#include "schema/ops/conv.h"
#include "schema/ops/product/operator.h"
#include "tests/support/gpus.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

using testing::Each;

bool is_nan(double value) { return std::isnan(value); }
bool is_infinite(double value) { return std::isinf(value); }

// The parameter is a back end and one of its families.
class NumberRules : public testing::TestWithParam<std::pair<BackendId, const Family*>> {
 protected:
  void SetUp() override {
    const BackendId backend = GetParam().first;
    if (backend == BackendId::cuda) emulated_.emplace(is_on(family(), "sm_80") ? 80 : 90);
    try {
      target_ = backend == BackendId::cpu ? host_for(family())
                                          : backend_of(backend).find_devices()[0].targets[0];
    } catch (const Error& error) {
      return skip_for_lack(error.what());
    }
  }

  static const Family& family() { return *GetParam().second; }

  // Takes the first of `texts` that the family serves, with uniform values in [least, 1).
  void take(const std::vector<std::string>& texts, double least = -1) {
    const auto served = std::ranges::find_if(texts, [&](const std::string& text) {
      return !family().refusal(parse_workload(text), target_);
    });
    ASSERT_NE(served, texts.end());
    workload_ = parse_workload(*served);
    for (const Role role : {Role::input, Role::weights}) {
      values_[role].resize(tensor_of(workload_, role).elements());
      // Every float type holds these exactly.
      for (double& value : values_[role])
        value = static_cast<double>(generator_.from(std::lround(128 * least), 127)) / 128;
    }
  }

  // A small convolution of two images, with padding if the family takes that.
  void take_convolution(double least = -1) {
    const std::string dense = "conv n=2 c=8 k=8 in=18x18 filter=3 pad=1";
    take({dense, dense + " layout=nchw", dense + " groups=2", dense + " dtype=f16 out=f32",
          "conv n=2 c=64 k=64 in=6x6 filter=1", "conv n=2 c=64 k=64 in=6x6 filter=1 layout=nchw",
          dense + " groups=8", "conv n=2 c=8 k=8 in=1:324 filter=3 pad=1 groups=8",
          "conv n=2 c=32 k=8 in=2x4 filter=3 pad=1"},
         least);
  }

  Program program() const {
    const Catalog catalog(workload_, target_, family().name());
    return runnable_here(catalog.generate(catalog.default_candidate()));
  }
  Values output() const { return output_of(program(), values_); }
  Values expected() const { return reference_results(workload_, values_).at(Role::output); }
  Values& input() { return values_[Role::input]; }

  std::optional<EmulatedGpu> emulated_;
  Target target_;
  Workload workload_;
  TensorValues values_;
  WorkloadGenerator generator_ = generator_for("rules");
};

TEST_P(NumberRules, HoldOnSeededWorkloadsAndConfigs) {
  const WorkloadGenerator::Words types =
      family().name() == "tensor_core" || family().name() == "hopper"
          ? WorkloadGenerator::Words{"f16", "bf16"}
          : WorkloadGenerator::Words{"f32", "f32", "f16"};
  WorkloadGenerator generator = generator_for("rules " + family().name());
  for (int64_t left = test_cases(3); left > 0;) {
    const Workload workload = generator.workload(family(), types, target_.isa);
    if (family().mixes_samples(workload)) continue;
    expect_sample_right(workload, target_, family(), generator);
    --left;
  }
}

TEST_P(NumberRules, KeepAnImageApartFromTheOthers) {
  take_convolution();
  const Values before = output();
  for (const double other : {double{NAN}, -0x1p15}) {
    std::fill_n(input().begin(), input().size() / 2, other);
    const Values after = output();
    EXPECT_TRUE(std::equal(before.begin() + std::ssize(before) / 2, before.end(),
                           after.begin() + std::ssize(after) / 2))
        << other;
  }
}

TEST_P(NumberRules, PutNanAndInfinitiesWhereAPlainSumDoes) {
  take_convolution(0.5);
  for (const double odd : {double{NAN}, double{INFINITY}}) {
    input()[input().size() / 4 + 37] = odd;
    const Values due = expected();
    const Values found = output();
    EXPECT_GT(std::ranges::count_if(due, std::isnan(odd) ? is_nan : is_infinite), 0);
    EXPECT_TRUE(std::ranges::equal(found, due, {}, is_nan, is_nan));
    EXPECT_TRUE(std::ranges::equal(found, due, {}, is_infinite, is_infinite));
  }
}

TEST_P(NumberRules, KeepAnOutlierFromTheOutputsThatDoNotReadIt) {
  take_convolution();
  input()[input().size() / 4 + 37] = NAN;
  const Values readers = expected();
  input()[input().size() / 4 + 37] = workload_.dtype == DataType::f16 ? 0x1p15 : 1e6;
  const Values due = expected();
  const Values found = output();
  for (size_t i = 0; i < due.size(); ++i) {
    if (is_nan(readers[i])) continue;
    ASSERT_NEAR(found[i], due[i], 1e-3) << "output " << i;
  }
}

TEST_P(NumberRules, GiveZerosForZerosAndNothingNegativeFromWhatIsNot) {
  take_convolution(0x1p-7);  // No weight is zero, so only a window of zeros sums to that.
  for (double& value : input()) value = generator_.from(0, 199) == 0 ? value : 0;
  const Values due = expected();
  const Values found = output();
  const auto is_zero = [](double value) { return value == 0; };
  EXPECT_GT(std::ranges::count_if(due, is_zero), 0);
  EXPECT_TRUE(std::ranges::equal(found, due, {}, is_zero, is_zero));
  EXPECT_THAT(found, Each(testing::Ge(0)));
}

TEST_P(NumberRules, MakeTheWholeChannelOfAnInfiniteWeightNan) {
  take_convolution();
  values_[Role::weights][0] = INFINITY;
  const Values found = output();
  const Conv& conv = workload_.get<Conv>();
  const int64_t step = conv.out_layout() == Layout::nchw ? conv.out_pixels() : 1;
  for (int64_t i = 0; i < std::ssize(found); ++i)
    ASSERT_EQ(std::isnan(found[i]), i / step % conv.k == 0) << "output " << i;
}

using LongSums = NumberRules;

// Equal terms all round the same way, so one chain of them would be off by 2e-4.
TEST_P(LongSums, OfEqualTermsKeepTheBound) {
  take({"gemm m=2 n=3 k=40000", "gemm m=1:2 n=3 k=40000", "gemm m=2 n=12 k=40000"});
  std::ranges::fill(input(), 1);
  std::ranges::fill(values_[Role::weights], 0.1F);
  EXPECT_THAT(output(), Each(testing::DoubleNear(4000, 4000 * kDefaultMaxError)));
}

// Many short blocks of the depth would make one long chain of their sums.
TEST(LongSumsInBlocks, HaveNoMoreBlocksThanAChainMayHaveTerms) {
  for (const char* text :
       {"gemm m=50 n=2 k=200000 a=km", "gemm m=1 n=300 k=200000 weights=dynamic"}) {
    const Catalog catalog(parse_workload(text), cpu::host_targets()[0]);
    for (const Catalog::Entry& entry : catalog.entries()) {
      const Knob& depths = *std::ranges::find(entry.space.knobs(), "depth_block", &Knob::name);
      EXPECT_LE(200000 / std::get<int64_t>(depths.values.front()),
                longest_chain(catalog.workload()))
          << text;
    }
  }
}

void replace_in(Program& program, const std::string& file, const std::string& text,
                const std::string& with) {
  std::string& source = program.code.files.edit().at(file);
  source.replace(source.find(text), text.size(), with);
}

using WinogradGuard = NumberRules;

TEST_P(WinogradGuard, IsMissedByTheVerifierWhenAnyPartIsTakenOut) {
  take({"conv c=8 k=8 in=24x24 filter=3 pad=1"});
  const Catalog catalog(workload_, target_, "winograd");
  const Program whole =
      catalog.generate(catalog.with_settings(catalog.default_candidate(), {{"tile", 4}}));
  const auto fault_of = [](const Program& each) { return verified(each, kDefaultMaxError).reason; };
  EXPECT_EQ(fault_of(whole), "");

  Program blind_to_outliers = whole;
  blind_to_outliers.code.constants["EXPOSURE"] = std::vector{0.0};
  EXPECT_THAT(fault_of(blind_to_outliers), HasSubstr("as exact as its own window"));

  Program unguarded = whole;
  if (whole.backend == BackendId::cpu) {
    unguarded.code.constants["GUARDED"] = 0;
  } else {
    replace_in(unguarded, "kernels/gpu/winograd/guard.h", "verdict |= 1UL << i;", ";");
  }
  EXPECT_THAT(fault_of(unguarded), HasSubstr("on hard inputs"));
}

using StrassenGuard = NumberRules;

TEST_P(StrassenGuard, IsMissedByTheVerifierWhenAnyPartIsTakenOut) {
  take({"conv n=2 c=64 k=64 in=6x6 filter=1"});
  const auto fault_of = [](const Program& each) { return verified(each, kDefaultMaxError).reason; };
  EXPECT_EQ(fault_of(program()), "");

  Program pairs_images = program();
  pairs_images.code.constants["SAMPLES"] = 1;
  EXPECT_THAT(fault_of(pairs_images), HasSubstr("samples must be independent"));

  Program unscaled = program();
  replace_in(unscaled, "kernels/cpu/strassen/scales.h", "scale_of(most)[0]", "1");
  EXPECT_THAT(fault_of(unscaled), HasSubstr("as exact as its own window"));
}

using FastDotGuard = NumberRules;

TEST_P(FastDotGuard, IsMissedByTheVerifierWhenTheRowsAreNotScaled) {
  take({"gemm m=40 n=40 k=200"});
  Program unscaled = program();
  EXPECT_EQ(verified(unscaled, kDefaultMaxError).reason, "");
  replace_in(unscaled, "kernels/cpu/fast_dot/inputs.h", "power_near_root(mean)", "splat(1.0F)");
  EXPECT_THAT(verified(unscaled, kDefaultMaxError).reason, HasSubstr("as exact as its own window"));
}

TEST_P(FastDotGuard, SumsRowsAtTheEndsOfTheRangeOfFloats) {
  for (const char* a : {"mk", "km"}) {
    take({fmt::format("gemm m=1 n=20 k=100 a={}", a)}, 0.5);
    const Values usual = input();
    for (const double scale : {0x1p-140, 0x1p-80, 0x1p-51, 0x1p51, 0x1p80, 0x1p120}) {
      std::ranges::transform(usual, input().begin(), [&](double value) { return value * scale; });
      const double last_place = 100 * 0x1p-149;
      EXPECT_THAT(output(),
                  testing::Pointwise(testing::DoubleNear(1e-4 * scale + last_place), expected()))
          << a << " " << scale;
    }
  }
}

TEST_P(FastDotGuard, SumsAnInfiniteOrAVanishingWeightLikeAnInput) {
  take({"gemm m=2 n=20 k=100"}, 0.5);
  for (double& weight : values_[Role::weights]) weight *= 0x1p40;
  values_[Role::weights][3] = -0x1p-140;
  input()[0] = INFINITY;
  EXPECT_EQ(output()[3], -INFINITY);
  EXPECT_EQ(output()[4], INFINITY);

  input()[0] = 0;
  values_[Role::weights][5] = INFINITY;
  const Values found = output();
  EXPECT_TRUE(std::isnan(found[5]));
  EXPECT_EQ(found[25], INFINITY);
  EXPECT_NEAR(found[26] / expected()[26], 1, 1e-6);
}

// Elements 0 and 16 are a pair, so their product is far larger than any that the sum should have.
TEST_P(FastDotGuard, KeepsTheBoundWhenAllOfAFiltersWeightIsInOnePair) {
  take({"gemm m=16 n=16 k=1536 b=nk"}, 0.5);
  Values& weights = values_[Role::weights];
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] *= i % 1536 == 0 || i % 1536 == 16 ? 1 : 1e-6F;
  EXPECT_THAT(output(), testing::Pointwise(testing::DoubleNear(kDefaultMaxError / 4), expected()));
}

TEST_P(FastDotGuard, GivesNothingNegativeWhereInputsAndWeightsNeverMeet) {
  for (const char* a : {"mk", "km"}) {
    take({fmt::format("gemm m=30 n=30 k=200 a={}", a)}, 0);
    for (size_t k = 0; k < 200; ++k) {
      for (size_t i = 0; i < 30; ++i) {
        double& value = input()[*a == 'm' ? i * 200 + k : k * 30 + i];
        value *= k % 2 == 0 ? 0.37F : 0;
        values_[Role::weights][k * 30 + i] *= k % 2 == 0 ? 0 : 0.73F;
      }
    }
    EXPECT_THAT(output(), Each(testing::AllOf(testing::Ge(0), testing::Le(1e-4)))) << a;
  }
}

auto subjects(const std::set<std::string>& only = {}) {
  std::vector<NumberRules::ParamType> all;
  for (const BackendId backend : {BackendId::cpu, BackendId::opencl, BackendId::cuda}) {
    for (const Family* family : families_of(backend)) {
      if (family->is_for(Conv::op()) && (only.empty() || only.contains(family->name())))
        all.emplace_back(backend, family);
    }
  }
  return testing::ValuesIn(all);
}

std::string name_of(const testing::TestParamInfo<NumberRules::ParamType>& info) {
  return fmt::format("{}_{}", name(info.param.first), info.param.second->name());
}

INSTANTIATE_TEST_SUITE_P(All, NumberRules, subjects(), name_of);
INSTANTIATE_TEST_SUITE_P(All, WinogradGuard, subjects({"winograd"}), name_of);
INSTANTIATE_TEST_SUITE_P(All, StrassenGuard, subjects({"strassen"}), name_of);
INSTANTIATE_TEST_SUITE_P(All, FastDotGuard, subjects({"fast_dot"}), name_of);
INSTANTIATE_TEST_SUITE_P(All, LongSums, subjects({"gemm", "ranged", "fast_dot", "tiled", "vector"}),
                         name_of);

}  // namespace
}  // namespace hone::test
