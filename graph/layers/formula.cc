#include "graph/layers/formula.h"

#include <algorithm>
#include <numbers>
#include <utility>

namespace hone::graph {
namespace {

using Curve = Formula::Curve;

// This allows for the float64 arithmetic here, and is far below one step of any model's type.
bool same(double first, double second) {
  constexpr double kRounding = 1e-14;
  return first == second ||
         std::abs(first - second) < kRounding * std::min(std::abs(first), std::abs(second));
}

bool is_clamped(const Formula& formula) {
  return formula.least != -HUGE_VAL || formula.most != HUGE_VAL;
}

bool is_multiple_of_x(const Formula& formula) {
  return formula.curve == Curve::identity && formula.offset == 0 && !is_clamped(formula) &&
         !formula.times_x;
}

bool same(const Formula& first, const Formula& second) {
  return first.curve == second.curve && first.times_x == second.times_x &&
         same(first.slope, second.slope) && same(first.gain, second.gain) &&
         same(first.offset, second.offset) && same(first.least, second.least) &&
         same(first.most, second.most);
}

}  // namespace

MaybeFormula scaled(MaybeFormula formula, double factor) {
  if (!formula || !std::isnormal(factor)) return std::nullopt;
  for (double* each : {&formula->gain, &formula->offset, &formula->least, &formula->most})
    *each *= factor;
  if (factor < 0) std::swap(formula->least, formula->most);
  return formula;
}

MaybeFormula shifted(MaybeFormula formula, double term) {
  if (!formula || formula->times_x || !std::isfinite(term)) return std::nullopt;
  for (double* each : {&formula->offset, &formula->least, &formula->most}) *each += term;
  return formula;
}

MaybeFormula clamped(MaybeFormula formula, double least, double most) {
  if (!formula || formula->times_x || !(least < most)) return std::nullopt;
  formula->least = std::clamp(formula->least, least, most);
  formula->most = std::clamp(formula->most, least, most);
  return formula;
}

MaybeFormula applied(Curve curve, const MaybeFormula& argument) {
  if (!argument || !is_multiple_of_x(*argument)) return std::nullopt;
  const double sign = curve == Curve::erf && argument->gain < 0 ? -1 : 1;
  return Formula{.curve = curve, .slope = sign * argument->gain, .gain = sign};
}

// Only that of a multiple of 1 + exp(slope * x) has a form, which is a sigmoid.
MaybeFormula reciprocal(const MaybeFormula& formula) {
  if (!formula || formula->curve != Curve::exp || formula->times_x || is_clamped(*formula) ||
      !same(formula->gain, formula->offset))
    return std::nullopt;
  return Formula{.curve = Curve::sigmoid, .slope = -formula->slope, .gain = 1 / formula->gain};
}

// Only x * f(x) + c * x has a form, which is x * (f(x) + c).
MaybeFormula sum_of(const MaybeFormula& first, const MaybeFormula& second) {
  if (!first || !second) return std::nullopt;
  auto [multiple, other] =
      is_multiple_of_x(*first) ? std::pair(*first, *second) : std::pair(*second, *first);
  if (!is_multiple_of_x(multiple) || !std::exchange(other.times_x, false)) return std::nullopt;
  return product_of(Formula{}, shifted(other, multiple.gain));
}

MaybeFormula product_of(const MaybeFormula& first, const MaybeFormula& second) {
  if (!first || !second) return std::nullopt;
  auto [multiple, other] =
      is_multiple_of_x(*first) ? std::pair(*first, *second) : std::pair(*second, *first);
  if (!is_multiple_of_x(multiple) || std::exchange(other.times_x, true)) return std::nullopt;
  return scaled(other, multiple.gain);
}

MaybeFormula activated(Activation activation, const MaybeFormula& argument) {
  switch (activation) {
    case Activation::relu: return clamped(argument, 0, HUGE_VAL);
    case Activation::relu6: return clamped(argument, 0, 6);
    case Activation::hardswish:
      return product_of(argument, scaled(clamped(shifted(argument, 3), 0, 6), 1.0 / 6));
    case Activation::sigmoid: return applied(Curve::sigmoid, argument);
    case Activation::silu: return product_of(argument, applied(Curve::sigmoid, argument));
    case Activation::gelu: {
      const MaybeFormula erf = applied(Curve::erf, scaled(argument, 1 / std::numbers::sqrt2));
      return product_of(argument, scaled(shifted(erf, 1), 0.5));
    }
    case Activation::none: break;
  }
  return argument;
}

Activation activation_of(const Formula& formula) {
  for (size_t number = 1; number < names_of(Activation{}).size(); ++number) {
    const auto activation = static_cast<Activation>(number);
    const MaybeFormula own = activated(activation, Formula{});
    if (own && same(formula, *own)) return activation;
  }
  return Activation::none;
}

}  // namespace hone::graph
