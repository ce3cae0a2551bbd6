#include "kernels/reference.h"

#include <bit>
#include <cmath>

#include "kernels/cook_toom.h"
#include "kernels/test_case.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using Values = std::vector<float>;

std::vector<double> output(const char* text, const Values& input, const Values& weights,
                           const Values& bias = {}, const Values& residual = {}) {
  return reference_output(parse_workload(text), {{Role::input, input},
                                                 {Role::weights, weights},
                                                 {Role::bias, bias},
                                                 {Role::residual, residual}});
}

TEST(Reference, Gemm) {
  EXPECT_THAT(output("gemm m=2 n=2 k=3", {1, 2, 3, 4, 5, 6}, {7, 8, 9, 10, 11, 12}),
              ElementsAre(58, 64, 139, 154));
  EXPECT_THAT(output("gemm m=2 n=2 k=3 a=km b=nk", {1, 4, 2, 5, 3, 6}, {7, 9, 11, 8, 10, 12}),
              ElementsAre(58, 64, 139, 154));
  EXPECT_THAT(output("gemm m=1 n=1 k=2 batch=2", {1, 2, 3, 4}, {1, 10, 100, 1000}),
              ElementsAre(21, 4300));
}

TEST(Reference, ConvolutionDoesNotFlipItsFilter) {
  EXPECT_THAT(output("conv c=1 k=1 in=2x3 filter=2", {1, 2, 3, 4, 5, 6}, {1000, 100, 10, 1}),
              ElementsAre(1245, 2356));
  EXPECT_THAT(
      output("conv c=1 k=1 in=5 filter=2 stride=2 dilation=2 pad=1:2", {1, 2, 3, 4, 5}, {10, 1}),
      ElementsAre(2, 24, 40));
}

TEST(Reference, LayoutsAndGroups) {
  EXPECT_THAT(output("conv c=2 k=2 in=2 filter=1", {1, 2, 3, 4}, {10, 1, 1, 10}),
              ElementsAre(12, 21, 34, 43));
  EXPECT_THAT(output("conv c=2 k=2 in=2 filter=1 layout=nchw", {1, 3, 2, 4}, {10, 1, 1, 10}),
              ElementsAre(12, 34, 21, 43));
  EXPECT_THAT(output("conv c=2 k=4 in=1 filter=1 groups=2", {1, 10}, {1, 2, 3, 4}),
              ElementsAre(1, 2, 30, 40));
}

TEST(Reference, TransposedConvolution) {
  EXPECT_THAT(output("deconv c=1 k=1 in=2 filter=3 stride=2", {1, 10}, {1, 2, 3}),
              ElementsAre(1, 2, 13, 20, 30));
  EXPECT_THAT(
      output("deconv c=1 k=1 in=2 filter=3 stride=2 pad=1 output_pad=1", {1, 10}, {1, 2, 3}),
      ElementsAre(2, 13, 20, 30));
  EXPECT_THAT(output("deconv c=2 k=2 in=1 filter=1", {1, 10}, {1, 2, 3, 4}), ElementsAre(31, 42));
}

TEST(Reference, TheEpilogueIsBiasThenResidualThenActivation) {
  EXPECT_THAT(output("conv c=1 k=2 in=2 filter=1 layout=nchw epilogue=bias+add+relu6", {1, 2},
                     {1, -1}, {3, 0.5}, {1, 2, 3, 1}),
              ElementsAre(5, 6, 2.5, 0));
}

TEST(CookToom, TheMatricesComputeACorrelation) {
  for (const int64_t tile : {2, 4, 6}) {
    const WinogradMatrices matrices = cook_toom(tile, 3);
    const int64_t span = tile + 2;
    for (int64_t out = 0; out < tile; ++out) {
      for (int64_t pair = 0; pair < span * 3; ++pair) {
        const int64_t in = pair / 3;
        const int64_t tap = pair % 3;
        double weight = 0;
        for (int64_t point = 0; point < span; ++point) {
          weight += matrices.output[out * span + point] * matrices.filter[point * 3 + tap] *
                    matrices.input[point * span + in];
        }
        EXPECT_NEAR(weight, in == out + tap ? 1 : 0, 1e-14);
      }
    }
  }
}

class Judge : public testing::Test {
 protected:
  // The right output, rounded, with element 5 changed.
  Outcome with(const std::function<float(float)>& change,
               double max_error = kDefaultMaxError) const {
    const std::vector<double> exact = reference_output(workload_, test_.inputs());
    Values values(exact.begin(), exact.end());
    values[5] = change(values[5]);
    return test_.judge(values, max_error);
  }

  Workload workload_ = parse_workload("gemm m=8 n=8 k=64");
  TestCase test_{workload_};
};

TEST_F(Judge, PassesRoundingAndMeasuresIt) {
  const Outcome outcome = with([](float value) { return value; });
  EXPECT_TRUE(outcome.ok());
  EXPECT_THAT(outcome.error.value(), testing::AllOf(testing::Gt(0), testing::Le(0x1p-24)));
}

TEST_F(Judge, OneBadElementFails) {
  EXPECT_THAT(with([](float value) { return value + 0.002F; }).reason,
              HasSubstr("element 5 of 64 is"));
  EXPECT_THAT(with([](float) { return NAN; }).reason, HasSubstr("is NaN"));
  EXPECT_THAT(with([](float) { return INFINITY; }).reason, HasSubstr("is inf"));
  EXPECT_THAT(with([](float) { return std::bit_cast<float>(kPoison); }).reason,
              HasSubstr("unwritten"));
}

TEST_F(Judge, AnInexactOutputFailsWithItsErrorKept) {
  const auto nudge = [](float value) { return value + 1e-4F; };
  EXPECT_TRUE(with(nudge).ok());
  EXPECT_EQ(with(nudge, 1e-6).status, Status::wrong_result);
  EXPECT_EQ(with(nudge, 1e-6).error, with(nudge).error);
}

TEST(TestCaseInputs, NeverMakeAnOutputThatZerosWouldMatch) {
  for (int k = 1; k <= 40; ++k) {
    const TestCase test(parse_workload(fmt::format("gemm m=1 n=1 k={} epilogue=relu", k)));
    EXPECT_FALSE(test.judge(Values{0}, kDefaultMaxError).ok()) << k;
  }
}

}  // namespace
}  // namespace hone::test
