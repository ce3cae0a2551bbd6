// The definitions of the primitive operations. Each is taken in float64 and rounded to its type.
#pragma once

#include "graph/term.h"

namespace hone::graph {

// The terms are constants of the same Terms. Throws if their numbers cannot be had.
std::vector<Values> evaluate(const std::vector<Term>& terms);
Values evaluate(Term term);

// Marks, by their places, the terms that these need, themselves included. With `stop_at_constants`
// it leaves out what only goes into a constant.
std::vector<bool> needed_by(const std::vector<Term>& terms, bool stop_at_constants);

// A float loses its fraction and saturates. An integer that is too large keeps its low bits.
double cast_number(Type from, Type to, double number);

}  // namespace hone::graph
