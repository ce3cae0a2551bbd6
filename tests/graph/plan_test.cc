// What the planner fuses, what it makes free, and what it refuses. Nothing is compiled here.
#include "tests/support/plans.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using testing::AllOf;
using testing::StartsWith;

std::vector<std::string> steps_of(const std::string& graph, const Initializers& held = {},
                                  const Config& choices = {}) {
  std::vector<std::string> texts;
  const auto plan = graph::make_plan(lowered(graph, held), choices);
  for (const graph::PlanStep& step : plan->steps) texts.push_back(step.text);
  return texts;
}

Initializer whole_numbers(const Values& numbers) {
  return {{std::ssize(numbers)}, numbers, Element::s64};
}

TEST(Planner, TheFirstAndLastLayersTakeTheModelsOwnLayout) {
  EXPECT_THAT(
      steps_of(R"((float[1,3,16,16] x) => (float y) {
      a = Conv<pads=[1,1,1,1]>(x, w)
      b = Relu(a)
      y = Conv(b, v) })",
               {{"w", {{16, 3, 3, 3}}}, {"v", {{8, 16, 1, 1}}}}),
      ElementsAre(
          "conv c=3 k=16 in=16x16 filter=3x3 pad=1 layout=nchw out_layout=nhwc epilogue=relu",
          "conv c=16 k=8 in=16x16 filter=1x1 out_layout=nchw"));
}

TEST(Planner, ConcatAndSplitOfChannelsCostNoStep) {
  const std::string graph = R"((float[1,8,6,6] x) => (float y) {
      a = Conv(x, w)
      left, right = Split<axis=1>(a)
      b = Conv(left, v)
      c = Conv(right, v)
      d = Concat<axis=1>(b, c)
      y = Conv(d, u) })";
  const Initializers held = {
      {"w", {{32, 8, 1, 1}}}, {"v", {{16, 16, 1, 1}}}, {"u", {{8, 32, 1, 1}}}};
  const auto in_place = AllOf(HasSubstr("in_pitch=32"), HasSubstr("out_pitch=32"));
  EXPECT_THAT(steps_of(graph, held),
              ElementsAre(StartsWith("conv"), in_place, in_place, StartsWith("conv")));
  EXPECT_EQ(steps_of(graph, held, {{"concat", "copied"}}).size(), 6);
}

TEST(Planner, ADenseBlocksFeaturesStayWhereTheyAreWritten) {
  EXPECT_THAT(steps_of(R"((float[1,8,6,6] x) => (float y) {
      a = Conv(x, w)
      b = Conv(a, w)
      ab = Concat<axis=1>(a, b)
      c = Conv(ab, v)
      abc = Concat<axis=1>(a, b, c)
      y = Conv(abc, u) })",
                       {{"w", {{8, 8, 1, 1}}}, {"v", {{8, 16, 1, 1}}}, {"u", {{8, 24, 1, 1}}}}),
              testing::Each(StartsWith("conv")));
}

TEST(Planner, AnExcitationsScaleJoinsTheNextConvolution) {
  const std::vector<std::string> steps = steps_of(R"((float[1,8,6,6] x) => (float y) {
      a = Conv(x, w)
      mean = GlobalAveragePool(a)
      squeezed = Conv(mean, w)
      gate = Sigmoid(squeezed)
      scaled = Mul(a, gate)
      y = Conv(scaled, w) })",
                                                  {{"w", {{8, 8, 1, 1}}}});
  EXPECT_THAT(steps, ElementsAre(StartsWith("conv"), StartsWith("map"),
                                 HasSubstr("epilogue=sigmoid"), HasSubstr("scale=input")));
}

TEST(Planner, ANormThatIsSpeltOutIsOneStep) {
  EXPECT_THAT(steps_of(R"((float[2,5,24] x) => (float y) {
      mean = ReduceMean<axes=[-1]>(x)
      centred = Sub(x, mean)
      squares = Pow(centred, two)
      variance = ReduceMean<axes=[-1]>(squares)
      safe = Add(variance, epsilon)
      deviation = Sqrt(safe)
      normal = Div(centred, deviation)
      y = Mul(normal, gain) })",
                       {{"two", {{1}, {2}}}, {"epsilon", {{1}, {1e-5}}}, {"gain", {{24}}}}),
              ElementsAre(StartsWith("map size=10x24 over=1")));
}

TEST(Planner, AttentionsHeadsAreReadAndWrittenInPlace) {
  const auto steps_with = [](const std::string& weighing) {
    return steps_of(R"((float[1,10,32] x) => (float y) {
      heads = Reshape(x, parted)
      q = Transpose<perm=[0,2,1,3]>(heads)
      k = Transpose<perm=[0,2,3,1]>(heads)
      scores = MatMul(q, k)
      weights = )" + weighing +
                        R"((scores)
      mixed = MatMul(weights, q)
      back = Transpose<perm=[0,2,1,3]>(mixed)
      shape = Shape(x)
      y = Reshape(back, shape) })",
                    {{"parted", whole_numbers({0, 0, 4, -1})}});
  };
  EXPECT_THAT(steps_with("Softmax"),
              ElementsAre(HasSubstr("query_pitch=32 key_pitch=32 value_pitch=32 out_pitch=32")));
  EXPECT_THAT(steps_with("LogSoftmax"), ElementsAre(HasSubstr("in_pitch=8x32"), StartsWith("map"),
                                                    HasSubstr("out_pitch=8x32")));
}

TEST(Planner, AQdqModelStaysInEightBitsFromLayerToLayer) {
  const Initializers held = {
      {"s", {{}, {0.05}}}, {"z", {{}, {3}, Element::u8}}, {"wq", {{8, 8, 1, 1}, {}, Element::s8}}};
  EXPECT_THAT(steps_of(R"((uint8[1,8,6,6] x) => (uint8 y) {
      w = DequantizeLinear(wq, s)
      a = DequantizeLinear(x, s, z)
      b = Conv(a, w)
      bq = QuantizeLinear(b, s, z)
      c = DequantizeLinear(bq, s, z)
      d = MaxPool<kernel_shape=[2,2]>(c)
      dq = QuantizeLinear(d, s, z)
      e = DequantizeLinear(dq, s, z)
      f = Conv(e, w)
      y = QuantizeLinear(f, s, z) })",
                       held),
              ElementsAre(HasSubstr("dtype=u8s8 out=u8"),
                          AllOf(StartsWith("maxpool"), HasSubstr("dtype=u8")),
                          HasSubstr("dtype=u8s8 out=u8")));
}

TEST(Planner, ABiasAtTheEndOfInt32KeepsItsLayerInEightBitsIfItsChannelIsDead) {
  // The bias is about -2 or 2, and the sums add up to 3e-4 to it.
  const auto steps_with = [](double bias, double y_scale) {
    const Initializers held = {{"one", {{}, {1}}},
                               {"tiny", {{}, {0x1p-30}}},
                               {"s", {{}, {y_scale}}},
                               {"wq", {{1, 8, 1, 1}, Values(8, 127), Element::s8}},
                               {"bq", {{1}, {bias}, Element::s32}}};
    return steps_of(R"((uint8[1,8,6,6] x) => (uint8 y) {
        w = DequantizeLinear(wq, tiny)
        b = DequantizeLinear(bq, tiny)
        a = DequantizeLinear(x, one)
        c = Conv(a, w, b)
        y = QuantizeLinear(c, s) })",
                    held);
  };
  EXPECT_THAT(steps_with(-0x1p31 + 128, 0.8), ElementsAre(HasSubstr("dtype=u8s8")));
  EXPECT_THAT(steps_with(0x1p31 - 128, 0.5), ElementsAre(HasSubstr("dtype=u8s8")));
  // Here the output is 2 or 3, as the inputs have it.
  EXPECT_THAT(steps_with(0x1p31 - 128, 0.8), testing::Each(testing::Not(HasSubstr("dtype=u8s8"))));
}

TEST(Planner, TheArenaOfAChainHoldsTwoTensors) {
  const auto plan = graph::make_plan(lowered(R"((float[64,64] x) => (float y) {
      a = MatMul(x, w)
      b = MatMul(a, w)
      c = MatMul(b, w)
      d = MatMul(c, w)
      y = MatMul(d, w) })",
                                             {{"w", {{64, 64}}}}));
  const graph::Arena arena(*plan, std::vector<int64_t>(plan->steps.size()));
  EXPECT_EQ(arena.live_bytes, 2 * 64 * 64 * 4);
  EXPECT_LE(arena.bytes, arena.live_bytes * 6 / 5);
}

TEST(Planner, EveryOperatorThatCannotRunIsNamedAtOnce) {
  EXPECT_THAT(error_of([] {
                lowered(R"((float[2,3] x) => (float y, int64 z) {
      a = Det(x)
      y = Relu<strength=2>(a)
      z = NonZero(x) })");
              }),
              AllOf(HasSubstr("Det"), HasSubstr("NonZero"), HasSubstr("strength")));
}

}  // namespace
}  // namespace hone::test
