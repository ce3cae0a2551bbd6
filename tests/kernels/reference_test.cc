#include "schema/ops/gemm.h"
#include "schema/ops/product/operator.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

Values output(const std::string& text, const Values& input, const Values& weights,
              TensorValues others = {}) {
  others.insert({{Role::input, input}, {Role::weights, weights}});
  return reference_results(parse_workload(text), others).at(Role::output);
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
                     {1, -1}, {{Role::bias, {3, 0.5}}, {Role::residual, {1, 2, 3, 1}}}),
              ElementsAre(5, 6, 2.5, 0));
}

TEST(Reference, SmoothActivations) {
  const auto expect = [](const std::string& activation, const Values& values) {
    EXPECT_THAT(output("gemm m=4 n=1 k=1 epilogue=" + activation, {-4, -1, 1, 4}, {1}),
                testing::Pointwise(testing::DoubleNear(1e-8), values));
  };
  expect("hardswish", {0, -1.0 / 3, 2.0 / 3, 4});
  expect("sigmoid", {0.01798621, 0.26894142, 0.73105858, 0.98201379});
  expect("silu", {-0.07194484, -0.26894142, 0.73105858, 3.92805516});
  expect("gelu", {-0.00012668, -0.15865525, 0.84134475, 3.99987332});
}

TEST(Reference, BitModes) {
  for (const auto& [mode, sum] :
       {std::pair{"xor", 5}, {"and", 1}, {"bipolar", -2}, {"mixed", -2}}) {
    EXPECT_THAT(output(std::string("gemm m=1 n=1 k=8 dtype=b1 bits=") + mode,
                       {1, 1, 1, 1, 0, 0, 0, 0}, {1, 0, 0, 0, 1, 1, 0, 0}),
                ElementsAre(sum));
  }
}

TEST(Reference, PaddingAddsNothingToBitsOrToQuantisedSums) {
  EXPECT_THAT(output("conv c=1 k=1 in=1 filter=3 pad=1 dtype=b1 bits=xor", {0}, {1, 1, 1}),
              ElementsAre(1));
  EXPECT_THAT(output("conv c=1 k=1 in=1 filter=3 pad=1 dtype=b1 bits=bipolar", {0}, {1, 1, 1}),
              ElementsAre(-1));
  EXPECT_THAT(
      output("conv c=1 k=2 in=1 filter=3 pad=1 dtype=u8u8 quant=channel", {15}, {9, 9, 9, 9, 9, 9},
             {{Role::x_zero_point, {10}}, {Role::w_zero_point, {1, 2}}}),
      ElementsAre(40, 35));
}

// The figures are those of the example in ONNX's specification of QLinearMatMul.
TEST(Reference, RequantisesAsOnnxDoes) {
  EXPECT_THAT(
      output("gemm m=2 n=3 k=4 dtype=u8u8 out=u8 quant=tensor", {208, 236, 0, 238, 3, 214, 255, 29},
             {152, 51, 244, 60, 26, 255, 0, 127, 246, 127, 254, 247},
             {{Role::x_scale, {0.0066}},
              {Role::x_zero_point, {113}},
              {Role::w_scale, {0.00705}},
              {Role::w_zero_point, {114}},
              {Role::y_scale, {0.0107}},
              {Role::y_zero_point, {118}}}),
      ElementsAre(168, 115, 255, 1, 66, 151));
}

TEST(Reference, TiesGoToEvenBeforeTheZeroPointIsAdded) {
  EXPECT_THAT(output("gemm m=4 n=1 k=1 dtype=s8s8 out=s8 quant=tensor", {1, 3, -1, -3}, {1},
                     {{Role::y_scale, {2}}, {Role::y_zero_point, {1}}}),
              ElementsAre(1, 3, 1, -1));
}

TEST(Reference, MinmaxBringsTheBiasToTheOutputsRange) {
  // The steps are 1/2 and 1/4, so 1/8 in the output, and 4 in the bias.
  const TensorValues results = reference_results(
      parse_workload("gemm m=1 n=1 k=2 b=nk dtype=s8s8 quant=minmax epilogue=bias"),
      {{Role::input, {2, 3}},
       {Role::weights, {10, -1}},
       {Role::bias, {-3}},
       {Role::min_data, {-63.5}},
       {Role::max_data, {1}},
       {Role::min_weight, {0}},
       {Role::max_weight, {31.75}},
       {Role::min_bias, {-508}},
       {Role::max_bias, {508}}});
  EXPECT_THAT(results.at(Role::output), ElementsAre(17 - 96));
  EXPECT_THAT(results.at(Role::min_output), ElementsAre(-0x1p28));
  EXPECT_THAT(results.at(Role::max_output), ElementsAre(0x1p28));
}

}  // namespace
}  // namespace hone::test
