#include "client/import/onnx/elementwise.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "schema/ops/product/operator.h"

namespace hone::graph {
namespace {

using Elements = std::span<const double>;

double truth(bool holds) { return holds ? 1 : 0; }

Elementwise unary(const Node& node) {
  static const std::map<std::string, double (*)(double)> plain = {
      {"Abs", [](double x) { return std::abs(x); }},
      {"Cast", [](double x) { return x; }},
      {"Ceil", [](double x) { return std::ceil(x); }},
      {"Erf", [](double x) { return std::erf(x); }},
      {"Exp", [](double x) { return std::exp(x); }},
      {"Floor", [](double x) { return std::floor(x); }},
      {"HardSwish", [](double x) { return activate(Activation::hardswish, x); }},
      {"Identity", [](double x) { return x; }},
      {"Neg", [](double x) { return -x; }},
      {"Not", [](double x) { return truth(x == 0); }},
      {"Reciprocal", [](double x) { return 1 / x; }},
      {"Relu", [](double x) { return activate(Activation::relu, x); }},
      {"Sigmoid", [](double x) { return activate(Activation::sigmoid, x); }},
      {"Sqrt", [](double x) { return std::sqrt(x); }}};
  if (plain.contains(node.op))
    return [function = plain.at(node.op)](Elements x) { return function(x[0]); };
  if (node.op == "Gelu" && node.text("approximate", "none") == "none")
    return [](Elements x) { return activate(Activation::gelu, x[0]); };
  if (node.op == "Swish")
    return [alpha = node.real("alpha", 1)](Elements x) {
      return x[0] * activate(Activation::sigmoid, alpha * x[0]);
    };
  if (node.op != "HardSigmoid") return nullptr;
  return [alpha = node.real("alpha", 0.2), beta = node.real("beta", 0.5)](Elements x) {
    return std::clamp(alpha * x[0] + beta, 0.0, 1.0);
  };
}

Elementwise binary(const Node& node) {
  static const std::map<std::string, double (*)(double, double)> plain = {
      {"Add", [](double a, double b) { return a + b; }},
      {"And", [](double a, double b) { return truth(a != 0 && b != 0); }},
      {"Div", [](double a, double b) { return a / b; }},
      {"Equal", [](double a, double b) { return truth(a == b); }},
      {"Greater", [](double a, double b) { return truth(a > b); }},
      {"Less", [](double a, double b) { return truth(a < b); }},
      {"Max", [](double a, double b) { return std::isnan(b) ? b : std::max(a, b); }},
      {"Min", [](double a, double b) { return std::isnan(b) ? b : std::min(a, b); }},
      {"Mul", [](double a, double b) { return a * b; }},
      {"Or", [](double a, double b) { return truth(a != 0 || b != 0); }},
      {"Pow", [](double a, double b) { return std::pow(a, b); }},
      {"Sub", [](double a, double b) { return a - b; }},
      {"Sum", [](double a, double b) { return a + b; }}};
  if (plain.contains(node.op))
    return [function = plain.at(node.op)](Elements x) { return function(x[0], x[1]); };
  if (node.op != "Mod") return nullptr;
  if (node.integer("fmod", 0) != 0) return [](Elements x) { return std::fmod(x[0], x[1]); };
  return [](Elements x) { return x[0] - x[1] * std::floor(x[0] / x[1]); };
}

}  // namespace

Elementwise elementwise(const Node& node) {
  if (node.input(0) == nullptr) return nullptr;
  if (node.op == "Clip") {
    return [least = node.real("min", -HUGE_VAL), most = node.real("max", HUGE_VAL)](Elements x) {
      const auto bound = [&](size_t i, double fallback) {
        return i < x.size() && !std::isnan(x[i]) ? x[i] : fallback;
      };
      return std::min(std::max(x[0], bound(1, least)), bound(2, most));
    };
  }
  if (node.op == "Where" && node.inputs.size() == 3)
    return [](Elements x) { return x[0] != 0 ? x[1] : x[2]; };
  if (node.inputs.size() == 1) return unary(node);
  return node.inputs.size() == 2 ? binary(node) : nullptr;
}

}  // namespace hone::graph
