#include <cmath>
#include <random>
#include <set>

#include "kernels/cpu/host.h"
#include "kernels/winograd/cook_toom.h"
#include "kernels/winograd/patches.h"
#include "schema/ops/product/operator.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

// Input `in` times tap `tap` must reach output in - tap, and no other.
void expect_correlation(const WinogradMatrices& matrices) {
  const int64_t span = matrices.span();
  for (int64_t out = 0; out < matrices.tile; ++out) {
    for (int64_t pair = 0; pair < span * matrices.taps; ++pair) {
      const int64_t in = pair / matrices.taps;
      const int64_t tap = pair % matrices.taps;
      double weight = 0;
      double size = 0;
      for (int64_t point = 0; point < span; ++point) {
        const double term = matrices.output[out * span + point] *
                            matrices.filter[point * matrices.taps + tap] *
                            matrices.input[point * span + in];
        weight += term;
        size += std::abs(term);
      }
      EXPECT_NEAR(weight / static_cast<double>(matrices.divisor), in == out + tap ? 1 : 0,
                  size * 0x1p-50);
    }
  }
}

TEST(CookToom, TheMatricesComputeACorrelationAndFitFloats) {
  for (const PointSet set : {PointSet::low_error, PointSet::classic}) {
    for (int64_t sizes = 0; sizes < 56; ++sizes) {
      const WinogradMatrices matrices = cook_toom(1 + sizes / 7, 1 + sizes % 7, set);
      expect_correlation(matrices);
      for (const auto& matrix : {matrices.input, matrices.output}) {
        for (const double entry : matrix) EXPECT_EQ(static_cast<float>(entry), entry);
      }
    }
  }
}

TEST(CookToom, TheWholeMatricesComputeAMultipleOfIt) {
  for (int64_t sizes = 0; sizes < 56; ++sizes) {
    const WinogradMatrices matrices = whole_cook_toom(1 + sizes / 7, 1 + sizes % 7);
    expect_correlation(matrices);
    for (const auto& matrix : {matrices.input, matrices.filter, matrices.output}) {
      for (const double entry : matrix) EXPECT_EQ(std::round(entry), entry);
    }
  }
  EXPECT_EQ(whole_cook_toom(4, 3).divisor, 24);
}

TEST(CookToom, TakesThePublishedPoints) {
  // The second output's row holds them.
  const auto points = [](int64_t tile, PointSet set) {
    const std::vector<double> output = cook_toom(tile, 3, set).output;
    return std::vector(output.begin() + tile + 2, output.begin() + 2 * tile + 3);
  };
  using testing::UnorderedElementsAre;
  EXPECT_THAT(points(4, PointSet::low_error), UnorderedElementsAre(0, 1, -1, 0.5, -2));
  EXPECT_THAT(points(6, PointSet::low_error), UnorderedElementsAre(0, 1, -1, 0.5, -0.5, 2, -2));
  EXPECT_THAT(points(6, PointSet::classic), UnorderedElementsAre(0, 1, -1, 2, -2, 3, -3));
}

TEST(Winograd, ADeepLayersDefaultMeetsTheBoundThatItWasChosenFor) {
  const Catalog catalog(parse_workload("conv c=512 k=32 in=24x24 filter=3 pad=1"),
                        cpu::host_targets()[0], "winograd");
  std::set<KnobValue> tiles;
  for (const double bound : {4e-6, 3e-5, 1e-4}) {
    EXPECT_EQ(verified(catalog.generate(catalog.default_candidate(bound)), bound).reason, "");
    tiles.insert(catalog.default_candidate(bound).config.at("tile"));
  }
  EXPECT_GT(tiles.size(), 1);
}

TEST(Winograd, ATileThatIsTooInexactLosesWithThatReason) {
  const Catalog catalog(parse_workload("conv c=32 k=16 in=16x16 filter=3"), cpu::host_targets()[0],
                        "winograd");
  const Candidate candidate =
      catalog.with_settings(catalog.default_candidate(), parse_config("tile=6 points=classic"));
  const Outcome outcome = verified(catalog.generate(candidate), 1e-4);
  EXPECT_EQ(outcome.status, Status::wrong_result);
  EXPECT_THAT(outcome.reason, HasSubstr("is over the bound of 0.0001"));
  EXPECT_TRUE(verified(catalog.generate(candidate), 0.05).ok());
  EXPECT_THAT(catalog.starting_points(1e-4), testing::Not(testing::Contains(candidate)));
}

struct Way {
  const char* workload;
  const char* knobs;
};
using WinogradWays = testing::TestWithParam<Way>;

// Each is too small a part of the spaces for random configs to meet it often.
TEST_P(WinogradWays, AreRightOnTheWidestAndTheNarrowestVectors) {
  for (const Target& target : {cpu::host_targets().front(), cpu::host_targets().back()}) {
    const Catalog catalog(parse_workload(GetParam().workload), target, "winograd");
    const Candidate candidate =
        catalog.with_settings(catalog.default_candidate(), parse_config(GetParam().knobs));
    EXPECT_EQ(verified(catalog.generate(candidate), 1e-4).reason, "") << to_text(candidate);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Cpu, WinogradWays,
    testing::Values(
        Way{"conv n=2 c=21 k=37 in=7x9 filter=3 pad=1 epilogue=bias+relu", "filters=late tile=3"},
        Way{"conv c=40 k=40 in=6x5 filter=5x2 pad=2x0 groups=2 weights=dynamic",
            "filters=late tile=3"},
        Way{"conv c=9 k=20 in=23 filter=3 layout=nchw", "filters=late tile=2 points=classic"},
        Way{"conv c=16 k=16 in=19x16 filter=3 pad=1", "tile=7 shorter=2"},
        Way{"conv c=3 k=24 in=37x41 filter=7 stride=2 pad=3", "tile=4"},
        Way{"conv c=1 k=20 in=30x33 filter=11x5 stride=4x3 pad=5x1", "tile=3"},
        Way{"conv c=2 k=8 in=9x20 filter=3x4 stride=1x2 pad=1:0x3:2", "tile=5"},
        Way{"conv n=2 c=12 k=24 in=8x9x7 filter=5 stride=2 pad=same groups=3", "tile=2"},
        Way{"conv c=18 k=17 in=11x14 filter=3 dilation=2x3 pad=2x3", "tile=4"},
        Way{"conv c=8 k=8 in=5x9x9 filter=3 stride=1x2x2 pad=1", "tile=3 depth=direct"},
        Way{"conv c=19 k=21 in=9x10 filter=3 pad=1 dtype=u8s8 quant=channel out=u8 "
            "epilogue=bias+relu",
            "tile=4"},
        Way{"conv c=12 k=10 in=11x9 filter=5 stride=2 pad=2 groups=2 dtype=u8u8 quant=tensor",
            "tile=3"},
        Way{"conv c=5 k=9 in=4x5x6 filter=3 pad=1 dtype=s8s8 weights=dynamic",
            "tile=2 depth=transformed"},
        Way{"conv c=5 k=9 in=4x5x6 filter=3 pad=1 dtype=s8s8", "tile=4 depth=direct"},
        Way{"conv c=33 k=8 in=40 filter=3 dtype=s8s8 layout=nchw", "tile=6"}));

struct Limit {
  const char* types;
  int64_t tile;
  int64_t channels;  // The most that this tile takes.
};
using IntegerWinograd = testing::TestWithParam<Limit>;

// The first halves of the input and of the weights give the largest sums, and the second halves
// the largest transformed values.
TensorValues extreme_inputs(const Workload& workload) {
  std::mt19937 random(1);
  TensorValues inputs;
  for (const auto& [role, zero] :
       {std::pair{Role::input, Role::x_zero_point}, {Role::weights, Role::w_zero_point}}) {
    const Tensor tensor = tensor_of(workload, role);
    const auto [least, most] = limits_of(tensor.element);
    const auto [near, far] = least == 0 ? std::pair{least, most} : std::pair{most, least};
    for (int64_t i = 0; i < tensor.elements(); ++i)
      inputs[role].push_back(2 * i < tensor.elements() || random() % 2 == 0 ? far : near);
    if (workload.has_zero_points()) inputs[zero] = {near};
  }
  return inputs;
}

TEST_P(IntegerWinograd, IsExactOnExtremeValuesUpToItsLimit) {
  const int64_t channels = GetParam().channels;
  const auto with = [&](int64_t count) {
    return parse_workload(
        fmt::format("conv c={} k=8 in=16x12 filter=3 pad=1 {}", count, GetParam().types));
  };
  const Config own = {{"tile", GetParam().tile}, {"points", "classic"}};
  EXPECT_FALSE(Patches(with(channels + 1), own).is_exact_in_integers(with(channels + 1)));

  const Workload workload = with(channels);
  const Catalog catalog(workload, cpu::host_targets()[0], "winograd");
  const TensorValues inputs = extreme_inputs(workload);
  EXPECT_EQ(
      output_of(catalog.generate(catalog.with_settings(catalog.default_candidate(), own)), inputs),
      reference_results(workload, inputs).at(Role::output));
}

INSTANTIATE_TEST_SUITE_P(Cpu, IntegerWinograd,
                         testing::Values(Limit{"dtype=u8s8", 4, 114}, Limit{"dtype=s8s8", 4, 227},
                                         Limit{"dtype=u8u8", 4, 57},
                                         Limit{"dtype=s8s8 quant=tensor", 4, 57},
                                         Limit{"dtype=u8s8", 3, 1827},
                                         Limit{"dtype=u8s8 quant=tensor", 2, 917}));

TEST(Winograd, TheGuardCountsTheRoundingsOfFiltersThatAreTransformedLate) {
  const Target target = cpu::host_targets().front();
  if (!target.isa.starts_with("avx512")) GTEST_SKIP() << "so wide a filter needs 32 registers";
  const Catalog catalog(parse_workload("conv c=94 k=16 in=27x4 filter=7x5 pad=1:1x0:3"), target,
                        "winograd");
  const Candidate candidate =
      catalog.with_settings(catalog.default_candidate(), parse_config("filters=late tile=2"));
  EXPECT_EQ(verified(catalog.generate(candidate), 1e-4).reason, "");
}

TEST(Winograd, RefusesIntegersThatCouldOverflow) {
  for (const char* text :
       {"conv c=1828 k=8 in=8x8 filter=3 dtype=u8s8", "conv c=2 k=8 in=9x9 filter=7 dtype=s8s8"}) {
    EXPECT_THAT([&] { return Catalog(parse_workload(text), made_up_target(), "winograd"); },
                testing::ThrowsMessage<Error>(HasSubstr("for its integers to stay exact")));
  }
}

TEST(Winograd, AStrideCostsNoProductOfATapThatIsNotThere) {
  const Workload workload = parse_workload("conv c=1 k=1 in=16x16 filter=3 stride=2 pad=1");
  const Patches patches(workload, parse_config("tile=4 points=low_error"));
  EXPECT_EQ(patches.points, 5 * 5);
  EXPECT_EQ(patches.phases, 2 * 2);
  EXPECT_EQ(patches.products, (5 + 4) * (5 + 4));
}

using WinogradErrors = testing::TestWithParam<PublishedErrors>;

// The figures that this prints are in docs/kernels.md. The last target has no fused multiply-add.
TEST_P(WinogradErrors, AreWithinATenthOfThoseThatTvmPublished) {
  expect_within_a_tenth(GetParam(), cpu::host_targets().front());
  expect_within_a_tenth(GetParam(), cpu::host_targets().back());
}

INSTANTIATE_TEST_SUITE_P(Cpu, WinogradErrors, testing::ValuesIn(published_errors()));

TEST(Winograd, ASmallWorkloadsDefaultKeepsItsRegisterTile) {
  const Catalog catalog(parse_workload("conv c=8 k=8 in=10x10 filter=3"), made_up_target(1),
                        "winograd");
  EXPECT_GE(std::get<int64_t>(catalog.default_candidate().config.at("rows_per_tile")), 4);
}

// At tile 2 both sets have the same points.
TEST(Winograd, NoTwoConfigsOfOnePointSetGiveTheSameProgram) {
  const Catalog catalog(parse_workload("conv c=3 k=9 in=8x7 filter=3 pad=1"), made_up_target(),
                        "winograd");
  const Space& space = catalog.entries()[0].space;
  std::set<std::string> programs;
  for (uint64_t index = 0; index < space.size(); ++index) {
    const Config config = space.at(index);
    if (to_text(config.at("points")) == "low_error")
      programs.insert(constants_header(catalog.generate({"winograd", config}).code));
  }
  EXPECT_EQ(2 * programs.size(), space.size());
}

}  // namespace
}  // namespace hone::test
