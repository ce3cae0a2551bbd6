// What the importer folds into a layer keeps the model's values, and the rest stays a node.
#include <cmath>

#include "schema/ops/conv.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using testing::IsEmpty;

class Folding : public testing::Test {
 protected:
  const ModelLayer& layer(const std::string& inputs, const std::string& nodes) {
    import(inputs, nodes);
    return model_.layers.at(0);
  }
  void import(const std::string& inputs, const std::string& nodes) {
    const std::string graph = fmt::format("({}) => (float y) {{ {} }}", inputs, nodes);
    model_ = import_model(onnx_model(graph, held_), "m.onnx", options_);
  }
  // Whether a product with one column of `weights` takes in the node `op` with the constant.
  bool folds(Element element, const Values& weights, const char* op, double constant) {
    held_ = {{"w", {{std::ssize(weights), 1}, weights, element}}, {"k", {{}, {constant}, element}}};
    const char* type = element == Element::f32   ? "float"
                       : element == Element::f16 ? "float16"
                                                 : "bfloat16";
    return layer(fmt::format("{}[1,{}] x", type, weights.size()),
                 fmt::format("c = MatMul(x, w) y = {}(c, k)", op))
               .nodes.size() == 2;
  }
  // Of a convolution between DequantizeLinear nodes, with one weight of 1 and the bias b.
  const ModelLayer& quantised(const std::string& nodes, double bias, double scale = 1) {
    held_ = {{"w", {{1, 1, 1, 1}, {1}, Element::s8}},
             {"s", {{}, {scale}}},
             {"z", {{}, {0}, Element::u8}},
             {"b", {{1}, {bias}}}};
    return layer("uint8[1,1,1,1] x, float t, uint8 u",
                 "dx = DequantizeLinear(x, s) dw = DequantizeLinear(w, s) " + nodes);
  }

  Initializers held_;
  ModelOptions options_;
  Model model_;
};

TEST_F(Folding, AFactorThatMakesTheWeightsUnderflowStaysANode) {
  const Values weights = {0.03, -0.011, 0.02};
  EXPECT_FALSE(folds(Element::f16, weights, "Mul", 1.0 / 32768));
  EXPECT_EQ(model_.layers.at(0).operands.at(Role::weights).data().at(0),
            nearest_in(Element::f16, 0.03));
  EXPECT_THAT(model_.others, ElementsAre(std::pair("Mul", 1)));
  EXPECT_FALSE(folds(Element::f16, weights, "Div", 32768));
  EXPECT_FALSE(folds(Element::f16, {1000, 0.001}, "Div", 32768));
  EXPECT_FALSE(folds(Element::bf16, weights, "Mul", 0x1p-122));
  EXPECT_FALSE(folds(Element::f32, weights, "Mul", 1e-37));
  EXPECT_TRUE(folds(Element::f16, weights, "Mul", 0.125));
  EXPECT_TRUE(folds(Element::f16, weights, "Mul", 0));
  EXPECT_TRUE(folds(Element::bf16, weights, "Mul", 1.0 / 32768));
  EXPECT_TRUE(folds(Element::f32, weights, "Mul", 1.0 / 32768));
  EXPECT_TRUE(folds(Element::f32, {2e-40, -4e-40}, "Mul", 1e-37));
  options_.dtype = DataType::f16;
  EXPECT_FALSE(folds(Element::f32, weights, "Mul", 1.0 / 32768));
}

TEST_F(Folding, ATinyWeightAmongOthersFoldsAndStillPassesAnInfinity) {
  ASSERT_TRUE(folds(Element::f16, {1, -2, 0x1p-24}, "Mul", 0.25));
  EXPECT_THAT(run_layer(model_.layers.at(0), {{"x", {4, 1, 0}}}), ElementsAre(0.5));
  EXPECT_THAT(run_layer(model_.layers.at(0), {{"x", {4, 1, INFINITY}}}), ElementsAre(INFINITY));
}

TEST_F(Folding, NoFoldMakesAConstantThatIsNotFinite) {
  EXPECT_FALSE(folds(Element::f16, {300, 1}, "Mul", 300));
  EXPECT_FALSE(folds(Element::f32, {1e20, 1}, "Mul", 1e20));
  EXPECT_FALSE(folds(Element::f32, {1, 0}, "Div", 0));
  EXPECT_FALSE(folds(Element::f32, {1, 0}, "Mul", INFINITY));
  EXPECT_FALSE(folds(Element::f32, {1, 0}, "Mul", NAN));

  held_ = {{"w", {{1, 1}, {1}, Element::f16}}, {"k", {{}, {40000}, Element::f16}}};
  const ModelLayer& twice = layer("float16[1,1] x", "c = MatMul(x, w) a = Add(c, k) y = Add(a, k)");
  EXPECT_THAT(twice.nodes, ElementsAre("c", "a"));
  EXPECT_THAT(run_layer(twice, {{"x", {-20000}}}), ElementsAre(20000));
}

TEST_F(Folding, ABatchNormIsFoldedWholeOrNotAtAll) {
  held_ = {{"w", {{2, 1, 1, 1}, {2, 3}}}, {"p", {{2}}}, {"variance", {{2}, {1, 0}}}};
  const ModelLayer& conv = layer("float[1,1,1,1] x", R"(c = Conv(x, w)
      y = BatchNormalization <epsilon = 0.0> (c, p, p, p, variance))");
  EXPECT_THAT(conv.nodes, ElementsAre("c"));
  EXPECT_THAT(run_layer(conv, {{"x", {1}}}), ElementsAre(2, 3));
}

TEST_F(Folding, TermsThatRoundByCancellingAreNotMerged) {
  held_ = {{"w", {{1, 1}, {1}}}, {"k", {{}, {0x1.8p23}}}};
  const ModelLayer& rounding =
      layer("float[2,1] x", "c = MatMul(x, w) a = Add(c, k) y = Sub(a, k)");
  EXPECT_THAT(rounding.nodes, ElementsAre("c", "a"));
  EXPECT_THAT(run_layer(rounding, {{"x", {2.4, 2.6}}}), ElementsAre(0x1.8p23 + 2, 0x1.8p23 + 3));
}

TEST_F(Folding, AGemmWhoseFactorsDoNotFitIsListedWithTheReason) {
  held_ = {{"w", {{1, 1}, {0.03}, Element::f16}}, {"c", {{1}, {1000}, Element::f16}}};
  for (const char* factor : {"alpha = 0.00003", "beta = 100.0"}) {
    import("float16[1,1] x", fmt::format("y = Gemm <{}> (x, w, c)", factor));
    EXPECT_THAT(model_.layers, IsEmpty());
    EXPECT_THAT(model_.untuned.at(0).reason, HasSubstr("do not fit f16"));
  }
}

TEST_F(Folding, OnlyAPadOfConstantZerosIsAbsorbed) {
  held_ = {{"w", {{1, 1, 3}}}, {"tiny", {{}, {1e-30}}}};
  for (const char* value : {"tiny", "v"}) {
    const std::string nodes = fmt::format(
        "pads = Constant <value = int64[6] {{0, 0, 1, 0, 0, 1}}> () p = Pad(x, pads, {}) y = "
        "Conv(p, w)",
        value);
    EXPECT_THAT(layer("float[1,1,4] x, float v", nodes).nodes, ElementsAre("y"));
  }
}

TEST_F(Folding, ABiasBetweenTwoStepsIsAddedAsAFloat) {
  const ModelLayer own = quantised("y = Conv(dx, dw, b)", 0.4);
  EXPECT_EQ(own.workload.dtype, DataType::f32);
  EXPECT_THAT(run_layer(own, {{"dx", {2}}}), ElementsAre(2.4F));

  const ModelLayer after = quantised("c = Conv(dx, dw) y = Add(c, b)", 0.4);
  EXPECT_EQ(after.workload.dtype, DataType::u8s8);
  EXPECT_THAT(run_layer(after, {{"x", {2}}}), ElementsAre(2));
  EXPECT_THAT(model_.others, ElementsAre(std::pair("Add", 1)));
}

TEST_F(Folding, ABiasOfWholeStepsIsAnIntegerIfTheSumHasRoom) {
  const float scale = 0.013F;
  const ModelLayer whole = quantised("y = Conv(dx, dw, b)", -12345 * (scale * scale), scale);
  EXPECT_EQ(whole.workload.dtype, DataType::u8s8);
  EXPECT_THAT(whole.operands.at(Role::bias).data(), ElementsAre(-12345));
  for (const double bias : {0x1p31 - 128, 1e12, HUGE_VAL})
    EXPECT_EQ(quantised("y = Conv(dx, dw, b)", bias).workload.dtype, DataType::f32) << bias;
}

TEST_F(Folding, FloatSumsThatIntegersCannotHoldStayFloats) {
  for (const double scale : {1e-25, 1e25, 0.0, -1.0})
    EXPECT_EQ(quantised("y = Conv(dx, dw)", 0, scale).workload.dtype, DataType::f32) << scale;
  for (const auto& [weight, dtype] : {std::pair(127, DataType::f32), {100, DataType::u8s8}}) {
    held_ = {{"w", {{70000, 1}, Values(70000, weight), Element::s8}}, {"s", {{}, {1}}}};
    EXPECT_EQ(layer("uint8[1,70000] x",
                    "dx = DequantizeLinear(x, s) dw = DequantizeLinear(w, s) y = MatMul(dx, dw)")
                  .workload.dtype,
              dtype);
  }
}

TEST_F(Folding, IntegerTermsWhoseSumLeavesInt32AreNotMerged) {
  held_ = {{"w", {{1, 1}, {1}, Element::s8}}, {"k", {{}, {2e9}, Element::s32}}};
  const ModelLayer& sum =
      layer("int8[2,1] x", "c = MatMulInteger(x, w) a = Add(c, k) y = Add(a, k)");
  EXPECT_THAT(sum.nodes, ElementsAre("c", "a"));
}

TEST_F(Folding, QuantisersWithParametersFromTheCallStayNodes) {
  for (const char* parameters : {"t, z", "s, u"}) {
    const ModelLayer output =
        quantised(fmt::format("c = Conv(dx, dw) y = QuantizeLinear(c, {})", parameters), 0);
    EXPECT_EQ(output.workload.out, Element::f32);
    EXPECT_EQ(output.operands.at(Role::output).value, "c");

    const ModelLayer input =
        quantised(fmt::format("d = DequantizeLinear(x, {}) y = Conv(d, dw)", parameters), 0);
    EXPECT_EQ(input.workload.dtype, DataType::f32);
    EXPECT_EQ(input.operands.at(Role::input).value, "d");

    const std::string residual = fmt::format(
        "r = DequantizeLinear(x, {}) c = Conv(dx, dw) a = Add(c, r) y = QuantizeLinear(a, s, z)",
        parameters);
    EXPECT_EQ(quantised(residual, 0).operands.at(Role::residual).value, "r");
  }
}

TEST_F(Folding, ABiasFromTheCallIsAResidualOrIsNotExported) {
  held_ = {{"w", {{1, 2}, {2, 3}}}};
  const ModelLayer row = layer("float[1,1] x, float[2] b", "y = Gemm(x, w, b)");
  EXPECT_FALSE(row.unexported);
  EXPECT_EQ(row.operands.at(Role::residual).value, "b");
  EXPECT_THAT(run_layer(row, {{"x", {1}}, {"b", {10, 20}}}), ElementsAre(12, 23));

  const ModelLayer rows = layer("float[3,1] x, float[2] b", "g = Gemm(x, w, b) y = Relu(g)");
  EXPECT_THAT(rows.nodes, ElementsAre("g"));
  EXPECT_THAT(rows.unexported.value_or(UntunedNode{}).reason,
              HasSubstr("its bias 'b' changes with each call"));
}

TEST_F(Folding, WeightsThatAreCastGetTheValuesOfTheirTypes) {
  held_ = {{"w", {{1, 1}, {300}, Element::s32}}};
  const auto through = [&](int type) {
    const std::string nodes =
        fmt::format("n = Cast <to = {}> (w) f = Cast <to = 1> (n) y = MatMul(x, f)", type);
    return layer("float[1,1] x", nodes).operands.at(Role::weights).data;
  };
  constexpr int kUint8 = 2;
  constexpr int kString = 8;
  EXPECT_THAT(through(kUint8)(), ElementsAre(44));
  EXPECT_THAT(error_of(through(kString)), HasSubstr("type number 8"));
}

}  // namespace
}  // namespace hone::test
