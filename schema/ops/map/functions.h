// The functions that a map's steps apply, with their definitions. See docs/workloads.md.
#pragma once

#include "schema/workload.h"

namespace hone {

// The order is that of kernels/space/device/map_functions.h. The groups are: what takes any type,
// arithmetic, comparisons, logic, functions of floats that are rounded correctly, other functions
// of floats, and reductions.
// clang-format off
enum class Function {
  constant, cast, where,
  add, sub, mul, div, mod, fmod, pow, min, max, neg, abs,
  eq, lt, le,
  bit_and, bit_or, bit_xor,
  floor, ceil, round, sqrt,
  exp, expm1, log, log1p, tanh, erf, sin, cos, tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh,
  sum, product, smallest, largest
};
constexpr auto names_of(Function) {
  return words(
      "constant", "cast", "where",
      "add", "sub", "mul", "div", "mod", "fmod", "pow", "min", "max", "neg", "abs",
      "eq", "lt", "le",
      "and", "or", "xor",
      "floor", "ceil", "round", "sqrt",
      "exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos", "tan", "asin", "acos", "atan",
      "sinh", "cosh", "asinh", "acosh", "atanh",
      "sum", "product", "smallest", "largest");
}
// clang-format on

constexpr bool is_comparison(Function f) { return f >= Function::eq && f <= Function::le; }
constexpr bool is_logic(Function f) { return f >= Function::bit_and && f <= Function::bit_xor; }
constexpr bool is_for_floats(Function f) { return f >= Function::floor && f < Function::sum; }
constexpr bool is_reduction(Function f) { return f >= Function::sum; }
size_t arity_of(Function function);

// A reduction applies this function of two values, starting from its identity.
Function combination_of(Function reduction);
double identity_of(Function reduction, Element element);

// These are for all but constants, casts, `where` and reductions. `min` and `max` give NaN if
// either value is one, and `mod` takes the divisor's sign. Integers wrap round, their division
// truncates, and dividing by zero gives zero.
double apply_to_reals(Function function, double a, double b);
int64_t apply_to_integers(Function function, int64_t a, int64_t b);
// Takes operands of this type, and rounds or wraps the result to it, unless that is a truth value.
double apply_in(Element element, Function function, double a, double b);

// A float loses its fraction and saturates, with NaN as 0. An integer wraps round.
double cast_value(Element from, Element to, double value);

}  // namespace hone
