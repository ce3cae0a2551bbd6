#include "schema/ops/map/functions.h"

#include <algorithm>
#include <cmath>

#include "schema/elements.h"

namespace hone {
namespace {

double low_bits_as(Element element, int64_t whole) {
  switch (element) {
    case Element::s32: return static_cast<int32_t>(whole);
    case Element::s8: return static_cast<int8_t>(whole);
    case Element::u8: return static_cast<uint8_t>(whole);
    case Element::boolean: return whole != 0 ? 1 : 0;
    default: return static_cast<double>(whole);
  }
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  uint64_t result = 1;
  for (auto factor = static_cast<uint64_t>(base); exponent > 0; exponent /= 2, factor *= factor)
    result *= exponent % 2 != 0 ? factor : 1;
  return static_cast<int64_t>(result);
}

}  // namespace

size_t arity_of(Function function) {
  if (function == Function::constant) return 0;
  if (function == Function::where) return 3;
  const bool is_binary = function >= Function::add && function <= Function::bit_xor &&
                         function != Function::neg && function != Function::abs;
  return is_binary ? 2 : 1;
}

Function combination_of(Function reduction) {
  if (reduction == Function::sum) return Function::add;
  if (reduction == Function::product) return Function::mul;
  return reduction == Function::smallest ? Function::min : Function::max;
}

double identity_of(Function reduction, Element element) {
  if (reduction == Function::sum || reduction == Function::product)
    return reduction == Function::sum ? 0 : 1;
  const Limits limits = is_float(element) ? Limits{-HUGE_VAL, HUGE_VAL} : limits_of(element);
  return reduction == Function::smallest ? limits.most : limits.least;
}

double apply_to_reals(Function function, double a, double b) {
  switch (function) {
    case Function::add: return a + b;
    case Function::sub: return a - b;
    case Function::mul: return a * b;
    case Function::div: return a / b;
    case Function::mod: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Function::fmod: return std::fmod(a, b);
    case Function::pow: return std::pow(a, b);
    case Function::min: return std::isnan(b) ? b : std::min(a, b);
    case Function::max: return std::isnan(b) ? b : std::max(a, b);
    case Function::neg: return -a;
    case Function::abs: return std::abs(a);
    case Function::eq: return a == b ? 1 : 0;
    case Function::lt: return a < b ? 1 : 0;
    case Function::le: return a <= b ? 1 : 0;
    case Function::floor: return std::floor(a);
    case Function::ceil: return std::ceil(a);
    case Function::round: return std::nearbyint(a);
    case Function::sqrt: return std::sqrt(a);
    case Function::exp: return std::exp(a);
    case Function::expm1: return std::expm1(a);
    case Function::log: return std::log(a);
    case Function::log1p: return std::log1p(a);
    case Function::tanh: return std::tanh(a);
    case Function::erf: return std::erf(a);
    case Function::sin: return std::sin(a);
    case Function::cos: return std::cos(a);
    case Function::tan: return std::tan(a);
    case Function::asin: return std::asin(a);
    case Function::acos: return std::acos(a);
    case Function::atan: return std::atan(a);
    case Function::sinh: return std::sinh(a);
    case Function::cosh: return std::cosh(a);
    case Function::asinh: return std::asinh(a);
    case Function::acosh: return std::acosh(a);
    case Function::atanh: return std::atanh(a);
    default: reject("{} is no function of floats", name(function));
  }
}

int64_t apply_to_integers(Function function, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (function) {
    case Function::add: return static_cast<int64_t>(x + y);
    case Function::sub: return static_cast<int64_t>(x - y);
    case Function::mul: return static_cast<int64_t>(x * y);
    case Function::div: return b == 0 ? 0 : b == -1 ? static_cast<int64_t>(-x) : a / b;
    case Function::mod:
    case Function::fmod: {
      const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
      return function == Function::mod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Function::pow: return integer_power(a, b);
    case Function::min: return std::min(a, b);
    case Function::max: return std::max(a, b);
    case Function::neg: return static_cast<int64_t>(-x);
    case Function::abs: return static_cast<int64_t>(a < 0 ? -x : x);
    case Function::eq: return a == b ? 1 : 0;
    case Function::lt: return a < b ? 1 : 0;
    case Function::le: return a <= b ? 1 : 0;
    case Function::bit_and: return a & b;
    case Function::bit_or: return a | b;
    case Function::bit_xor: return a ^ b;
    default: reject("{} is no function of integers", name(function));
  }
}

double apply_in(Element element, Function function, double a, double b) {
  if (is_float(element)) return nearest_in(element, apply_to_reals(function, a, b));
  return low_bits_as(element, apply_to_integers(function, to_integer(a), to_integer(b)));
}

double cast_value(Element from, Element to, double value) {
  if (to == Element::boolean) return value != 0 ? 1 : 0;
  if (is_float(to)) return nearest_in(to, nearest_in(Element::f32, value));
  if (!is_float(from)) return low_bits_as(to, to_integer(value));
  return std::isnan(value) ? 0 : nearest_in(to, std::trunc(value));
}

}  // namespace hone
