// Holds operators' plain definitions and their kernels to values that were worked out apart from
// both.
#include "tests/support/plans.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

struct Example {
  std::string name;
  std::string input;  // This is the type and shape of x.
  std::string nodes;
  Values given;
  Values expected;
  Initializers held = {};
  int opset = 17;
};

Initializer indices_of(const Values& numbers) {
  return {{std::ssize(numbers)}, numbers, Element::s64};
}

std::vector<Example> examples_of_movement() {
  const Initializers doubling = {{"scales", {{3}, {1, 1, 2}}}};
  return {
      {"AveragePoolLeavesPadsOut",
       "float[1,1,3]",
       "y = AveragePool<kernel_shape=[2], pads=[1,1]>(x)",
       {2, 4, 8},
       {2, 3, 6, 8}},
      {"AveragePoolCountsPads",
       "float[1,1,3]",
       "y = AveragePool<kernel_shape=[2], pads=[1,1], count_include_pad=1>(x)",
       {2, 4, 8},
       {1, 3, 6, 4}},
      {"MaxPoolRoundsUp",
       "float[1,1,3]",
       "y = MaxPool<kernel_shape=[2], strides=[2], ceil_mode=1>(x)",
       {-2, -4, -8},
       {-2, -8}},
      {"ResizeAtHalfPixels",
       "float[1,1,2]",
       R"(y = Resize<mode="linear">(x, , scales))",
       {0, 4},
       {0, 1, 3, 4},
       doubling},
      {"ResizeAtCorners",
       "float[1,1,2]",
       R"(y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , scales))",
       {0, 3},
       {0, 1, 2, 3},
       doubling},
      {"UpsampleOfOpset9",
       "float[1,1,2]",
       R"(y = Upsample<mode="linear">(x, scales))",
       {0, 4},
       {0, 2, 4, 4},
       doubling,
       9},
      {"PadReflectsAndCrops",
       "float[4]",
       R"(y = Pad<mode="reflect">(x, pads))",
       {1, 2, 3, 4},
       {3, 2, 1, 2, 3},
       {{"pads", indices_of({2, -1})}}},
      {"SliceBackwards",
       "float[5]",
       "y = Slice(x, from, to, , step)",
       {1, 2, 3, 4, 5},
       {5, 3, 1},
       {{"from", indices_of({-1})}, {"to", indices_of({-99})}, {"step", indices_of({-2})}}},
      {"DepthToSpaceByColumns",
       "float[1,8,1,1]",
       R"(y = DepthToSpace<blocksize=2, mode="CRD">(x))",
       {0, 1, 2, 3, 4, 5, 6, 7},
       {0, 1, 2, 3, 4, 5, 6, 7}},
      {"DepthToSpaceByDepth",
       "float[1,8,1,1]",
       "y = DepthToSpace<blocksize=2>(x)",
       {0, 1, 2, 3, 4, 5, 6, 7},
       {0, 2, 4, 6, 1, 3, 5, 7}},
      {"GatherFromTheEnd",
       "int64[2]",
       "y = Gather(table, x)",
       {-1, 0},
       {30, 10},
       {{"table", {{3}, {10, 20, 30}}}}},
  };
}

std::vector<Example> examples_of_arithmetic() {
  return {
      {"SoftmaxOfOpset11Flattens",
       "float[1,2,2]",
       "y = Softmax(x)",
       {1e4, 1e4, 1e4, 1e4},
       {0.25, 0.25, 0.25, 0.25},
       {},
       11},
      {"SoftmaxOfOpset13DoesNot",
       "float[1,2,2]",
       "y = Softmax(x)",
       {1e4, 1e4, -1e4, 0},
       {0.5, 0.5, 0, 1}},
      {"LayerNormFarFromZero",
       "float[1,2]",
       "y = LayerNormalization<epsilon=0.0>(x, gain)",
       {10001, 10003},
       {-2, 3},
       {{"gain", {{2}, {2, 3}}}}},
      {"IntegersDivideTowardsZero",
       "int64[2]",
       "y = Div(x, by)",
       {-7, 7},
       {-3, 3},
       {{"by", indices_of({2})}}},
      {"ArgMaxTakesTheFirst", "float[4]", "y = ArgMax(x)", {1, 5, 5, 2}, {1}},
      {"QuantisingTiesToEvenAndSaturates",
       "float[4]",
       "y = QuantizeLinear(x, scale)",
       {1, 3, -9, 999},
       {0, 2, 0, 255},
       {{"scale", {{}, {2}}}}},
      {"ABiasAtTheEndOfInt32DoesNotWrap",
       "uint8[1,1,2]",
       "y = QLinearConv(x, one, zero, w, one, none, one, zero, bias)",
       {0, 200},
       {0, 0},
       {{"one", {{}, {1}}},
        {"zero", {{}, {0}, Element::u8}},
        {"none", {{}, {0}, Element::s8}},
        {"w", {{1, 1, 1}, {-1}, Element::s8}},
        {"bias", {{1}, {INT32_MIN}, Element::s32}}}},
      {"ABiasAtTheEndOfInt32StillTakesItsSums",
       "uint8[1,1,2]",
       "y = QLinearConv(x, one, zero, w, one, none, step, zero, bias)",
       {0, 255},
       {2, 3},
       {{"one", {{}, {1}}},
        {"step", {{}, {858996000}}},
        {"zero", {{}, {0}, Element::u8}},
        {"none", {{}, {0}, Element::s8}},
        {"w", {{1, 1, 1}, {127}, Element::s8}},
        {"bias", {{1}, {INT32_MAX}, Element::s32}}}},
      {"EinsumOfAMatrixAndItself",
       "float[2,2]",
       R"(y = Einsum<equation="ik,jk->ij">(x, x))",
       {1, 2, 3, 4},
       {5, 11, 11, 25}},
  };
}

using OperatorExamples = testing::TestWithParam<Example>;

TEST_P(OperatorExamples, HoldForThePlainGraphAndForKernels) {
  const Example& example = GetParam();
  const auto model =
      lowered(fmt::format("({} x) => (float y) {{ {} }}", example.input, example.nodes),
              example.held, example.opset);
  const auto is_expected =
      ElementsAre(testing::Pointwise(testing::DoubleNear(1e-6), example.expected));
  EXPECT_THAT(graph::plain_outputs(*model->graph, {example.given}), is_expected);
  EXPECT_THAT(outputs_of(loaded(graph::make_plan(model)), {example.given}), is_expected);
}

INSTANTIATE_TEST_SUITE_P(Movement, OperatorExamples, testing::ValuesIn(examples_of_movement()),
                         [](const auto& each) { return each.param.name; });
INSTANTIATE_TEST_SUITE_P(Arithmetic, OperatorExamples, testing::ValuesIn(examples_of_arithmetic()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace hone::test
