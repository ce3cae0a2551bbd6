#include "kernels/verify/seeded_reference.h"

#include <cmath>
#include <cstring>

#include "schema/ops/product/operator.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

// The right results, rounded, with element 5 of the output changed.
TensorBytes results_with(const Workload& workload, const std::function<double(double)>& change) {
  TensorValues inputs;
  const SeededReference test(workload);
  for (const auto& [role, bytes] : test.inputs())
    inputs[role] = decode(tensor_of(workload, role), bytes);
  TensorValues results = reference_results(workload, inputs);
  results[Role::output][5] = change(results[Role::output][5]);
  return encode(workload, results);
}

Outcome judged(const std::string& types, const std::function<double(double)>& change,
               std::optional<double> max_error = {}) {
  const Workload workload = parse_workload("gemm m=8 n=8 k=64 " + types);
  return SeededReference(workload).judge(views_of(results_with(workload, change)),
                                         max_error.value_or(default_max_error(workload.out)));
}

TEST(Judge, PassesRoundingAndMeasuresIt) {
  for (const auto& [types, rounding] :
       {std::pair{"", 0x1p-24}, {"dtype=f16", 0x1p-11}, {"dtype=bf16", 0x1p-8}}) {
    const Outcome outcome = judged(types, std::identity());
    EXPECT_TRUE(outcome.ok());
    EXPECT_THAT(outcome.error.value(),
                testing::AllOf(testing::Gt(rounding / 8), testing::Le(rounding)));
  }
}

TEST(Judge, OneBadElementFails) {
  EXPECT_THAT(judged("", [](double value) { return value + 0.002; }).reason,
              HasSubstr("element 5 of 64 is"));
  EXPECT_THAT(judged("", [](double) { return NAN; }).reason, HasSubstr("is NaN"));
  EXPECT_THAT(judged("", [](double) { return INFINITY; }).reason, HasSubstr("is inf"));
  EXPECT_FALSE(judged("dtype=f16", [](double value) { return value * 1.003; }).ok());

  const Workload workload = parse_workload("gemm m=8 n=8 k=64");
  TensorBytes results = results_with(workload, std::identity());
  std::memcpy(results[Role::output].data(), &kPoison, 4);
  EXPECT_THAT(SeededReference(workload).judge(views_of(results), 1e-4).reason,
              HasSubstr("unwritten"));
}

TEST(Judge, IntegersAreExactUnderAnyBound) {
  for (const char* types :
       {"dtype=u8s8", "dtype=b1", "dtype=s8s8 quant=minmax", "dtype=u8u8 out=u8 quant=channel"}) {
    EXPECT_EQ(judged(types, std::identity()).error, 0);
    EXPECT_FALSE(judged(
                     types, [](double value) { return value + (value > 1 ? -1 : 1); }, 0.5)
                     .ok())
        << types;
  }
}

TEST(Judge, AnInexactOutputFailsWithItsErrorKept) {
  const auto nudge = [](double value) { return value + 1e-4; };
  EXPECT_TRUE(judged("", nudge).ok());
  EXPECT_EQ(judged("", nudge, 1e-6).status, Status::wrong_result);
  EXPECT_EQ(judged("", nudge, 1e-6).error, judged("", nudge).error);
}

TEST(Judge, NamesABoundThatWouldPass) {
  const auto nudge = [](double value) { return value + 6e-4; };
  const std::string reason = judged("", nudge).reason;
  ASSERT_THAT(reason, HasSubstr("it would pass --max-error "));
  const double bound = std::stod(reason.substr(reason.rfind(' ')));
  EXPECT_TRUE(judged("", nudge, bound).ok());
  EXPECT_FALSE(judged("", nudge, 0.8 * bound).ok());
}

TEST(TestCaseInputs, TellASmoothActivationFromReluOnUnscaledSums) {
  const SeededReference test(parse_workload("gemm m=9 n=9 k=9 dtype=u8u8 out=f32 epilogue=silu"));
  const Workload relu = parse_workload("gemm m=9 n=9 k=9 dtype=u8u8 out=f32 epilogue=relu");
  TensorValues inputs;
  for (const auto& [role, bytes] : test.inputs())
    inputs[role] = decode(tensor_of(relu, role), bytes);
  EXPECT_FALSE(test.judge(views_of(encode(relu, reference_results(relu, inputs))), 1e-4).ok());
}

TEST(TestCaseInputs, NeverMakeAnOutputThatZerosWouldMatch) {
  for (int k = 1; k <= 40; ++k) {
    const SeededReference test(parse_workload(fmt::format("gemm m=1 n=1 k={} epilogue=relu", k)));
    EXPECT_FALSE(test.judge(views_of({{Role::output, Bytes(4)}}), 1e-4).ok()) << k;
  }
}

TEST(Elements, HalvesRoundToEvenAndOverflow) {
  const auto bits = [](Element element, double value) {
    const Bytes bytes = encode(Tensor{.element = element}, {value});
    return std::to_integer<int>(bytes[0]) | std::to_integer<int>(bytes[1]) << 8;
  };
  EXPECT_THAT(
      (std::vector{bits(Element::f16, 1), bits(Element::f16, 2049), bits(Element::f16, 2051),
                   bits(Element::f16, -0x1p-24), bits(Element::f16, 65519),
                   bits(Element::f16, 65520), bits(Element::bf16, 257), bits(Element::bf16, -259)}),
      ElementsAre(0x3c00, 0x6800, 0x6802, 0x8001, 0x7bff, 0x7c00, 0x4380, 0xc382));
  for (int pattern = 0; pattern <= 0x7c00; ++pattern)
    ASSERT_EQ(bits(Element::f16, value_of(Element::f16, pattern)), pattern);
}

TEST(Elements, BitsArePackedAlongTheReductionLowBitFirst) {
  const Workload workload = parse_workload("gemm m=1 n=2 k=9 dtype=b1");
  const Values weights = {1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1};
  const TensorBytes bytes =
      encode(workload, {{Role::input, {1, 0, 1, 0, 0, 0, 0, 0, 1}}, {Role::weights, weights}});
  EXPECT_THAT(bytes.at(Role::input), ElementsAre(std::byte{5}, std::byte{1}));
  EXPECT_THAT(bytes.at(Role::weights),
              ElementsAre(std::byte{3}, std::byte{128}, std::byte{0}, std::byte{1}));
  EXPECT_EQ(decode(tensor_of(workload, Role::weights), bytes.at(Role::weights)), weights);
}

}  // namespace
}  // namespace hone::test
