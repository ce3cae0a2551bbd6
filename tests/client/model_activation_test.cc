// An activation is fused only if the model's nodes are that very function.
#include <cfloat>
#include <cmath>
#include <numbers>

#include "tests/support/models.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

// Of a product whose output c the `nodes` take to y. They may read the scalar k, which is
// `constant`. Any nodes that the layer leaves are listed after it.
std::string fused(const std::string& nodes, double constant = 0, Element element = Element::f32) {
  Initializers held = {{"w", {{2, 2}, {}, element}}};
  for (const auto& [name, value] : std::map<std::string, double>{
           {"k", constant}, {"zero", 0}, {"half", 0.5}, {"one", 1}, {"three", 3}, {"six", 6}})
    held[name] = {{}, {value}, element};
  const std::string graph = fmt::format("({0}[1,2] x) => ({0} y) {{ c = MatMul(x, w) {1} }}",
                                        element == Element::f16 ? "float16" : "float", nodes);
  const Model model = import_model(onnx_model(graph, held, 14), "m.onnx", {});
  std::string text = name(model.layers.at(0).workload.epilogue.activation);
  for (const auto& entry : model.others) text += " " + entry.first;
  return text;
}

const std::string kGeluTail = " e = Erf(d) a = Add(e, one) m = Mul(c, a) y = Mul(m, half)";

TEST(ImportedActivation, AClampBeforeALogarithmStaysANode) {
  EXPECT_EQ(fused("m = Clip(c, k) y = Log(m)", 1e-10), "none Clip Log");
  EXPECT_EQ(fused("m = Max(k, c) y = Log(m)", 1e-40), "none Log Max");
  EXPECT_EQ(fused("r = Relu(c) a = Add(r, k) y = Log(a)", 1e-10), "relu Add Log");
  EXPECT_EQ(fused("s = Sigmoid(c) m = Clip(s, k) y = Log(m)", 1e-10), "sigmoid Clip Log");
}

TEST(ImportedActivation, BoundsAndFactorsMustBeExact) {
  EXPECT_EQ(fused("y = Clip(c, zero, k)", std::nextafter(6.0F, 7.0F)), "none Clip");
  EXPECT_EQ(fused("y = Clip(c, zero, k)", 1e35), "none Clip");
  EXPECT_EQ(fused("y = Clip(c, zero, k)", 65504, Element::f16), "none Clip");
  EXPECT_EQ(fused("y = Clip(c, k)", NAN), "none Clip");
  EXPECT_EQ(fused("y = Clip(c, six, zero)"), "none Clip");
  EXPECT_EQ(fused("r = Relu(c) y = Mul(r, k)", 1 + FLT_EPSILON), "relu Mul");
  EXPECT_EQ(fused("h = HardSigmoid <alpha = 0.1667> (c) y = Mul(c, h)"), "none HardSigmoid Mul");
  EXPECT_EQ(fused("d = Div(c, k)" + kGeluTail, 1.4142), "none Add Div Erf Mul");
}

TEST(ImportedActivation, NodesThatCancelOnlyInRealNumbersStay) {
  EXPECT_EQ(fused("r = Relu(c) a = Add(r, k) y = Sub(a, k)", 0x1.8p23), "relu Add Sub");
  // At minus infinity this is NaN, where a ReLU is 0.
  EXPECT_EQ(fused("a = Abs(c) s = Add(c, a) y = Mul(s, half)"), "none Abs Add Mul");
}

TEST(ImportedActivation, EachUsualSpellingIsKnownInEachType) {
  struct Spelling {
    const char* activation;
    std::string nodes;
    double constant = 0;
  };
  const double root = std::numbers::sqrt2;
  const std::string ramp = "a = Add(c, three) b = Clip(a, zero, six) ";
  const std::string logistic = "n = Neg(c) e = Exp(n) a = Add(one, e) ";
  for (const Spelling& each : std::vector<Spelling>{
           {"relu", "y = Max(zero, c)"},
           {"relu", "y = Clip(c, zero, k)", FLT_MAX},
           {"relu", "n = Neg(c) m = Min(n, zero) y = Neg(m)"},
           {"relu6", "r = Relu(c) y = Min(r, six)"},
           {"relu6", "m = Min(c, six) y = Max(m, zero)"},
           {"hardswish", "y = HardSwish(c)"},
           {"hardswish", "h = HardSigmoid <alpha = 0.16666667> (c) y = Mul(c, h)"},
           {"hardswish", "h = HardSigmoid <alpha = 0.1666667> (c) y = Mul(h, c)"},
           {"hardswish", ramp + "d = Div(b, six) y = Mul(c, d)"},
           {"hardswish", ramp + "m = Mul(b, c) y = Mul(m, k)", 1.0 / 6},
           {"hardswish", "m = Mul(c, k) a = Add(m, half) b = Clip(a, zero, one) y = Mul(c, b)",
            1.0 / 6},
           {"hardswish", "b = Clip(c, k, three) d = Div(b, six) a = Add(d, half) y = Mul(c, a)",
            -3},
           {"sigmoid", logistic + "y = Reciprocal(a)"},
           {"sigmoid", logistic + "y = Div(one, a)"},
           {"sigmoid", logistic + "y = Pow(a, k)", -1},
           {"silu", logistic + "y = Div(c, a)"},
           {"gelu", "d = Div(c, k)" + kGeluTail, root},
           {"gelu", "d = Mul(c, k)" + kGeluTail, 1 / root},
           {"gelu", "h = Mul(c, half) d = Div(c, k) e = Erf(d) a = Add(one, e) y = Mul(h, a)",
            root},
           {"gelu", "h = Mul(c, half) d = Div(c, k) e = Erf(d) m = Mul(h, e) y = Add(h, m)", root},
           {"gelu", "h = Mul(c, half) d = Div(c, k) e = Erf(d) a = Sub(one, e) y = Mul(h, a)",
            -root}}) {
    for (const Element element : {Element::f32, Element::f16})
      EXPECT_EQ(fused(each.nodes, each.constant, element), each.activation) << each.nodes;
  }
}

}  // namespace
}  // namespace hone::test
