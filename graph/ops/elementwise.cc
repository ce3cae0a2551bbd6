// Arithmetic, comparisons, logic and casts, with NumPy's broadcasting.
#include <cmath>

#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

constexpr double kMostMultiplied = 4;

Term folded_inputs(Function function, const Site& site) {
  Term result = site[0];
  for (size_t i = 1; i < site.inputs.size(); ++i) result = apply(function, result, site[i]);
  return result;
}

Term power(const Site& site) {
  const Term x = site[0];
  const double exponent = site.node.shaped(1).scalar().value_or(NAN);
  const Shape shape = common_shape(x->shape, site[1]->shape);
  if (exponent >= 1 && exponent <= kMostMultiplied && exponent == std::floor(exponent)) {
    Term result = x;
    for (int i = 1; i < exponent; ++i) result = result * x;
    return reshape(result, shape);
  }
  if (is_real(x->type) && exponent == 0.5) return reshape(apply(Function::sqrt, x), shape);
  if (is_real(x->type) && exponent == -1) return reshape(1 / x, shape);
  // Only float64 holds the powers of integers exactly, so only constants can have a real exponent.
  const Type type = is_real(site[1]->type) && !is_real(x->type) ? Type::f64 : x->type;
  return cast(apply(Function::pow, cast(x, type), cast(site[1], type)), x->type);
}

Term is_infinite(const Site& site) {
  const auto equals = [&](const char* key, double infinity) {
    return apply(Function::eq, site[0], site.node.integer(key, 1) != 0 ? infinity : NAN);
  };
  return apply(Function::bit_or, equals("detect_positive", HUGE_VAL),
               equals("detect_negative", -HUGE_VAL));
}

// NaN and zeros stay what they are.
Term sign(const Site& site) {
  const Term x = site[0];
  const Term zero = like(x, 0);
  return where(apply(Function::lt, zero, x), like(x, 1),
               where(apply(Function::lt, x, zero), like(x, -1), x));
}

// A float that is too large for a byte keeps its low bits, as in other runtimes.
Term converted(Term x, Type type) {
  const bool is_byte = type == Type::s8 || type == Type::u8;
  return cast(is_real(x->type) && is_byte ? cast(x, Type::s32) : x, type);
}

Term clip(const Site& site) {
  Term x = site[0];
  for (const auto& [key, function, index] :
       {std::tuple{"min", Function::max, 1}, {"max", Function::min, 2}}) {
    if (site.has(index)) x = apply(function, x, reshape(site[index], {}));
    if (site.node.attribute(key) != nullptr) x = apply(function, x, site.node.real(key, 0));
  }
  return x;
}

}  // namespace

Rules elementwise_rules() {
  using enum Function;
  Rules rules = {
      {"Pow", "", in_float32(power)},
      {"Mod", "fmod",
       [](const Site& s) {
         return apply(s.node.integer("fmod", 0) != 0 ? fmod : mod, s[0], s[1]);
       }},
      {"Greater", "", [](const Site& s) { return apply(lt, s[1], s[0]); }},
      {"GreaterOrEqual", "", [](const Site& s) { return apply(le, s[1], s[0]); }},
      {"Not", "", [](const Site& s) { return negation(s[0]); }},
      {"BitwiseNot", "",
       [](const Site& s) {
         return apply(bit_xor, s[0], graph::cast(s.terms.scalar(Type::s64, -1), s[0]->type));
       }},
      {"Reciprocal", "", [](const Site& s) { return 1 / s[0]; }},
      {"Sign", "", sign},
      {"IsNaN", "", [](const Site& s) { return negation(apply(eq, s[0], s[0])); }},
      {"IsInf", "detect_negative detect_positive", is_infinite},
      {"Clip", "min max", clip},
      {"Where", "", [](const Site& s) { return graph::where(s[0], s[1], s[2]); }},
      {"Cast", "to saturate round_mode",
       [](const Site& s) { return converted(s[0], type_numbered(s.node.integer("to", 0))); }},
      {"CastLike", "saturate round_mode",
       [](const Site& s) { return converted(s[0], s[1]->type); }},
      {"Mean", "", in_float32([](const Site& s) {
         return folded_inputs(add, s) / static_cast<double>(s.inputs.size());
       })}};
  for (const auto& [op, function] :
       std::initializer_list<std::pair<const char*, Function>>{{"Add", add},
                                                               {"Sub", sub},
                                                               {"Mul", mul},
                                                               {"Div", div},
                                                               {"Equal", eq},
                                                               {"Less", lt},
                                                               {"LessOrEqual", le},
                                                               {"And", bit_and},
                                                               {"Or", bit_or},
                                                               {"Xor", bit_xor},
                                                               {"BitwiseAnd", bit_and},
                                                               {"BitwiseOr", bit_or},
                                                               {"BitwiseXor", bit_xor}})
    rules.push_back({op, "", [f = function](const Site& s) { return apply(f, s[0], s[1]); }});
  for (const auto& [op, function] : {std::pair{"Sum", add}, {"Min", min}, {"Max", max}})
    rules.push_back({op, "", [f = function](const Site& s) { return folded_inputs(f, s); }});
  for (const auto& [op, function] : std::initializer_list<std::pair<const char*, Function>>{
           {"Neg", neg},    {"Abs", abs},   {"Floor", floor}, {"Ceil", ceil},   {"Round", round},
           {"Sqrt", sqrt},  {"Exp", exp},   {"Log", log},     {"Tanh", tanh},   {"Erf", erf},
           {"Sin", sin},    {"Cos", cos},   {"Tan", tan},     {"Asin", asin},   {"Acos", acos},
           {"Atan", atan},  {"Sinh", sinh}, {"Cosh", cosh},   {"Asinh", asinh}, {"Acosh", acosh},
           {"Atanh", atanh}})
    rules.push_back({op, "", [f = function](const Site& s) { return apply(f, s[0]); }});
  return rules;
}

}  // namespace hone::graph
