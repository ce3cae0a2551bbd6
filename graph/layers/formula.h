// A function of one number x, in a normal form that holds every activation that kernels have:
//
//   clamp(gain * curve(slope * x) + offset, least, most), perhaps times x
//
// Every spelling of one function comes to the same form, so functions are compared by their
// constants. Their values at sample points would not tell max(x, 1e-10) from a ReLU.
#pragma once

#include <cmath>
#include <optional>

#include "schema/workload.h"

namespace hone::graph {

// The default is x itself.
struct Formula {
  enum class Curve { identity, erf, exp, sigmoid };

  Curve curve = Curve::identity;
  double slope = 1;  // It is 1 for the identity, and positive for erf.
  double gain = 1;
  double offset = 0;
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
  bool times_x = false;
};

// Each operation gives nothing if an operand is empty, or if the result has no such form.
using MaybeFormula = std::optional<Formula>;

MaybeFormula scaled(MaybeFormula formula, double factor);
MaybeFormula shifted(MaybeFormula formula, double term);
MaybeFormula clamped(MaybeFormula formula, double least, double most);
MaybeFormula applied(Formula::Curve curve, const MaybeFormula& argument);
MaybeFormula reciprocal(const MaybeFormula& formula);
MaybeFormula sum_of(const MaybeFormula& first, const MaybeFormula& second);
MaybeFormula product_of(const MaybeFormula& first, const MaybeFormula& second);
MaybeFormula activated(Activation activation, const MaybeFormula& argument);

// The activation that is this very function, or `none`.
Activation activation_of(const Formula& formula);

}  // namespace hone::graph
