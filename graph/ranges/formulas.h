// Finds the formula behind a number, from its values at some samples of a model's sizes.
//
// A formula is a constant and one or two multiples of products of atoms. The atoms are the model's
// own sizes, and those of its tensors that are no multiple of a product of earlier ones, such as
// the length after a strided convolution. A formula has at most three unknowns, and there are
// several more samples than that, each of which it must meet exactly.
#pragma once

#include <map>
#include <optional>

#include "graph/export/standalone/formulas.h"
#include "schema/ranges.h"

namespace hone::graph {

class Formulas {
 public:
  Formulas() = default;
  Formulas(SizeRanges dims, const std::vector<Shape>& samples);

  const SizeRanges& dims() const { return dims_; }
  const std::vector<hone_compiled::Formula>& all() const { return formulas_; }

  // `values` has one for each sample. The result is a slot, or empty if no formula fits.
  std::optional<int> fit(const Shape& values);
  // Does the same for the size of a tensor's axis, which later formulas may then build on.
  std::optional<int> learn(const Shape& values);
  // Takes in the size (slot + shift) / divisor.
  void learn_quotient(int slot, int64_t shift, int64_t divisor);
  // Gives the first of a run of slots that have the values of these.
  int run_of(const std::vector<int>& slots);

  // `values` has room for every slot.
  void fill(std::span<const int64_t> sizes, int64_t* values) const;
  Shape values_at(std::span<const int64_t> sizes) const;
  // Gives the least and the most of a slot, over the ends of the ranges.
  std::pair<int64_t, int64_t> ends_of(int slot) const;
  // It is made of the sizes' names, whole numbers, +, -, * and //.
  std::string text(int slot) const;

 private:
  // This is a product of atoms, with its value at each sample.
  struct Monomial {
    hone_compiled::Product product;
    Shape values;
  };

  int add(const hone_compiled::Formula& formula);
  void add_atom(int slot);
  std::optional<hone_compiled::Formula> formula_for(const Shape& values) const;

  SizeRanges dims_;
  std::vector<hone_compiled::Formula> formulas_;
  std::vector<Shape> samples_;  // Each has the value of every slot.
  std::vector<Monomial> monomials_;
  size_t atoms_ = 0;
  std::map<Shape, std::optional<int>> known_;
  std::map<std::vector<int>, int> runs_;
};

}  // namespace hone::graph
