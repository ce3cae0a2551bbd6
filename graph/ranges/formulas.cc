#include "graph/ranges/formulas.h"

#include <algorithm>
#include <cmath>

namespace hone::graph {
namespace {

using hone_compiled::Formula;
using hone_compiled::Product;

constexpr size_t kMostAtoms = 16;
constexpr double kLargestMonomial = 0x1p50;

Product times(Product product, int64_t factor) {
  product.factor = factor;
  return product;
}

// Gives how far a number has moved from the first sample.
double rise(const Shape& values, size_t sample) {
  return static_cast<double>(values[sample] - values[0]);
}

}  // namespace

Formulas::Formulas(SizeRanges dims, const std::vector<Shape>& samples)
    : dims_(std::move(dims)), samples_(samples) {
  for (int slot = 0; slot < std::ssize(dims_); ++slot) add_atom(slot);
}

int Formulas::add(const Formula& formula) {
  if (dims_.size() + formulas_.size() == hone_compiled::kMostSlots)
    reject("over {} of its numbers depend on the ranges", hone_compiled::kMostSlots);
  formulas_.push_back(formula);
  for (Shape& slots : samples_) slots.push_back(formula.of(slots.data()));
  return static_cast<int>(dims_.size() + formulas_.size()) - 1;
}

void Formulas::add_atom(int slot) {
  Shape own;
  for (const Shape& slots : samples_) own.push_back(slots[slot]);
  std::erase_if(known_, [](const auto& entry) { return !entry.second; });
  known_[own] = slot;
  if (++atoms_ > kMostAtoms) return;
  monomials_.push_back({{1, {slot, -1, -1}}, own});
  // The new ones are multiplied again as the loop reaches them.
  for (size_t i = 0; i < monomials_.size(); ++i) {
    Monomial next = monomials_[i];
    int* const free = std::ranges::find(next.product.slots, -1);
    if (free == std::end(next.product.slots) || static_cast<double>(std::ranges::max(next.values)) *
                                                        static_cast<double>(std::ranges::max(own)) >
                                                    kLargestMonomial)
      continue;
    *free = slot;
    for (size_t sample = 0; sample < own.size(); ++sample) next.values[sample] *= own[sample];
    monomials_.push_back(std::move(next));
  }
}

std::optional<Formula> Formulas::formula_for(const Shape& values) const {
  const auto meeting = [&](Product first, Product second) -> std::optional<Formula> {
    Formula formula{0, {first, second}};
    formula.constant = values[0] - formula.of(samples_[0].data());
    for (size_t sample = 1; sample < values.size(); ++sample) {
      if (formula.of(samples_[sample].data()) != values[sample]) return std::nullopt;
    }
    return formula;
  };
  // A factor that is no small whole number is not the one.
  const auto multiple = [](const Monomial& monomial, double factor) {
    const bool is_small =
        std::abs(factor) * static_cast<double>(std::ranges::max(monomial.values)) < 0x1p60;
    return times(monomial.product, is_small ? std::llround(factor) : 0);
  };
  std::optional<Formula> found = meeting({}, {});
  if (found) return found;
  for (const Monomial& one : monomials_) {
    const size_t sample =
        std::ranges::find_if(one.values, [&](int64_t value) { return value != one.values[0]; }) -
        one.values.begin();
    if (sample == values.size()) continue;
    const std::optional<Formula> own =
        meeting(multiple(one, rise(values, sample) / rise(one.values, sample)), {});
    if (own && (!found || (own->constant == 0 && found->constant != 0))) found = own;
  }
  for (size_t i = 0; !found && i < monomials_.size(); ++i) {
    for (size_t j = 0; !found && j < i; ++j) {
      const Shape& a = monomials_[i].values;
      const Shape& b = monomials_[j].values;
      for (size_t s = 1; s + 1 < values.size(); ++s) {
        const double determinant = rise(a, s) * rise(b, s + 1) - rise(a, s + 1) * rise(b, s);
        if (determinant == 0) continue;
        found =
            meeting(multiple(monomials_[j],
                             (rise(a, s) * rise(values, s + 1) - rise(a, s + 1) * rise(values, s)) /
                                 determinant),
                    multiple(monomials_[i],
                             (rise(values, s) * rise(b, s + 1) - rise(values, s + 1) * rise(b, s)) /
                                 determinant));
        break;
      }
    }
  }
  return found;
}

std::optional<int> Formulas::fit(const Shape& values) {
  if (!known_.contains(values)) {
    const std::optional<Formula> formula = formula_for(values);
    known_[values] = formula ? std::optional(add(*formula)) : std::nullopt;
  }
  return known_.at(values);
}

std::optional<int> Formulas::learn(const Shape& values) {
  const size_t before = formulas_.size();
  const std::optional<int> slot = fit(values);
  if (slot && formulas_.size() > before) {
    const auto& [constant, terms, divisor] = formulas_.back();
    if (terms[0].factor != 0 && (constant != 0 || terms[1].factor != 0)) add_atom(*slot);
  }
  return slot;
}

void Formulas::learn_quotient(int slot, int64_t shift, int64_t divisor) {
  Shape values;
  for (const Shape& slots : samples_) values.push_back((slots[slot] + shift) / divisor);
  // Samples that happen to lie on a line must not pass for one.
  if (!known_[values]) add_atom(add({shift, {{1, {slot, -1, -1}}, {}}, divisor}));
}

int Formulas::run_of(const std::vector<int>& slots) {
  if (slots.size() == 1) return slots[0];
  const auto [run, is_new] =
      runs_.try_emplace(slots, static_cast<int>(dims_.size() + formulas_.size()));
  for (size_t i = 0; is_new && i < slots.size(); ++i) add({0, {{1, {slots[i], -1, -1}}, {}}});
  return run->second;
}

void Formulas::fill(std::span<const int64_t> sizes, int64_t* values) const {
  hone_compiled::fill_slots(sizes.data(), static_cast<int>(dims_.size()), formulas_.data(),
                            static_cast<int>(formulas_.size()), values);
}

Shape Formulas::values_at(std::span<const int64_t> sizes) const {
  Shape values(dims_.size() + formulas_.size());
  fill(sizes, values.data());
  return values;
}

std::pair<int64_t, int64_t> Formulas::ends_of(int slot) const {
  std::pair<int64_t, int64_t> ends = {INT64_MAX, INT64_MIN};
  for (size_t corner = 0; corner < size_t{1} << dims_.size(); ++corner) {
    Shape sizes(dims_.size());
    for (size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = (corner >> i & 1) != 0 ? dims_[i].most : dims_[i].least;
    const int64_t value = values_at(sizes)[slot];
    ends = {std::min(ends.first, value), std::max(ends.second, value)};
  }
  return ends;
}

std::string Formulas::text(int slot) const {
  if (slot < std::ssize(dims_)) return dims_[slot].name;
  const auto& [constant, terms, divisor] = formulas_[slot - dims_.size()];
  std::string sum;
  for (const auto& [factor, slots] : terms) {
    if (factor == 0) continue;
    std::vector<std::string> parts;
    if (std::abs(factor) != 1) parts.push_back(std::to_string(std::abs(factor)));
    for (const int own : slots) {
      if (own >= 0)
        parts.push_back(own < std::ssize(dims_) ? text(own) : fmt::format("({})", text(own)));
    }
    sum += fmt::format("{}{}", factor < 0 ? "-" : sum.empty() ? "" : "+", join(parts, "*"));
  }
  if (sum.empty()) return std::to_string(constant);
  if (constant != 0) sum += fmt::format("{:+}", constant);
  return divisor == 1 ? sum : fmt::format("({})//{}", sum, divisor);
}

}  // namespace hone::graph
