// The activations, in forms that neither overflow nor lose their digits near zero.
#include <numbers>

#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

Term sigmoid(Term x) { return 1 / (apply(Function::exp, -x) + 1); }

Term softplus(Term x) {
  return apply(Function::max, x, 0) +
         apply(Function::log1p, apply(Function::exp, -apply(Function::abs, x)));
}

Term if_negative(Term x, Term then) { return where(apply(Function::lt, x, 0), then, x); }

Term hard_sigmoid(Term x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }

Term shrink(const Site& site) {
  const Term x = site[0];
  const double bias = site.node.real("bias", 0);
  const double lambda = site.node.real("lambd", 0.5);
  return where(apply(Function::lt, x, -lambda), x + bias,
               where(apply(Function::lt, like(x, lambda), x), x + -bias, like(x, 0)));
}

Term gelu_node(const Site& site) {
  const std::string form = site.node.text("approximate", "none");
  if (form != "none" && form != "tanh") reject("its approximate is '{}'", printable(form));
  return gelu(site[0], form == "tanh");
}

}  // namespace

// Half of 1 + tanh(u) is the sigmoid of 2u.
Term gelu(Term x, bool by_tanh) {
  if (!by_tanh) return x * (apply(Function::erf, x * (1 / std::numbers::sqrt2)) * 0.5 + 0.5);
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(x * (x * x * (0.044715 * kSlope) + kSlope));
}

Rules activation_rules() {
  Rules rules = {
      {"Relu", "", [](const Site& s) { return apply(Function::max, s[0], 0); }},
      {"LeakyRelu", "alpha",
       [](const Site& s) { return if_negative(s[0], s[0] * s.node.real("alpha", 0.01)); }},
      {"PRelu", "",
       [](const Site& s) { return if_negative(s[0], s[0] * broadcast(s[1], s[0]->shape)); }},
      {"ThresholdedRelu", "alpha",
       [](const Site& s) {
         return where(apply(Function::lt, like(s[0], s.node.real("alpha", 1)), s[0]), s[0],
                      like(s[0], 0));
       }},
      {"Elu", "alpha",
       [](const Site& s) {
         return if_negative(s[0], apply(Function::expm1, s[0]) * s.node.real("alpha", 1));
       }},
      {"Celu", "alpha",
       [](const Site& s) {
         const double alpha = s.node.real("alpha", 1);
         return if_negative(s[0], apply(Function::expm1, s[0] / alpha) * alpha);
       }},
      {"Selu", "alpha gamma",
       [](const Site& s) {
         const Term curve = apply(Function::expm1, s[0]) * s.node.real("alpha", 1.6732632423543772);
         return if_negative(s[0], curve) * s.node.real("gamma", 1.0507009873554805);
       }},
      {"Sigmoid", "", [](const Site& s) { return sigmoid(s[0]); }},
      {"HardSigmoid", "alpha beta",
       [](const Site& s) {
         return hard_sigmoid(s[0], s.node.real("alpha", 0.2), s.node.real("beta", 0.5));
       }},
      {"HardSwish", "", [](const Site& s) { return s[0] * hard_sigmoid(s[0], 1.0 / 6, 0.5); }},
      {"Swish", "alpha",
       [](const Site& s) { return s[0] * sigmoid(s[0] * s.node.real("alpha", 1)); }},
      {"Softplus", "", [](const Site& s) { return softplus(s[0]); }},
      {"Softsign", "", [](const Site& s) { return s[0] / (apply(Function::abs, s[0]) + 1); }},
      {"Mish", "", [](const Site& s) { return s[0] * apply(Function::tanh, softplus(s[0])); }},
      {"Shrink", "bias lambd", shrink},
      {"Gelu", "approximate", gelu_node},
      {"com.microsoft.QuickGelu", "alpha",
       [](const Site& s) { return s[0] * sigmoid(s[0] * s.node.real("alpha", 1.702)); }}};
  for (Rule& rule : rules) rule.expand = in_float32(rule.expand);
  return rules;
}

}  // namespace hone::graph
