// A map's definition. Each step is taken in float64 and rounded to its type, as IEEE 754 has a
// kernel do for arithmetic. Sums and elementary functions may be a few roundings off, so each value
// carries a bound on that, which later steps pass on. The output's bound is then tight where the
// expression is well conditioned, and allows for a comparison or a rounding that could go either
// way.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>

#include "base/numbers.h"
#include "base/parallel.h"
#include "base/random.h"
#include "schema/ops/map/parts.h"

namespace hone {
namespace {

constexpr int64_t kElementsAtOnce = 4096;
constexpr double kRounding = 0x1p-24;
constexpr double kRoundingsOfAFunction = 8;
constexpr double kFlushed = 4 * FLT_MIN;  // A function may give zero for so small a result.

// A kernel's value lies within `slack` of this one. With an infinite slack it may be anything.
struct Bounded {
  double value = 0;
  double slack = 0;
};
using Column = std::vector<Bounded>;

double gap_between(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::abs(a - b) : HUGE_VAL;
}

// Tells whether the function can leave, between its operands' bounds, the range that it has at
// them.
bool can_jump(Function function, Element element, Bounded a, Bounded b) {
  if (std::isinf(a.slack) || std::isinf(b.slack)) return true;
  if (function == Function::mod || function == Function::fmod) return true;
  if (is_logic(function)) return element != Element::boolean;
  if (function == Function::pow) return !is_float(element) || a.value <= a.slack;
  if (function == Function::tan && std::abs(std::cos(a.value)) <= a.slack) return true;
  if (function >= Function::sin && function <= Function::tan) return a.slack > 1;
  return function == Function::div && std::abs(b.value) <= b.slack;
}

Bounded bounded_choice(Bounded condition, Bounded a, Bounded b) {
  Bounded chosen = condition.value != 0 ? a : b;
  if (condition.slack > 0)
    chosen.slack = gap_between(a.value, b.value) + std::max(a.slack, b.slack);
  return chosen;
}

Bounded bounded_step(const Map::Step& step, Element element, Bounded a, Bounded b) {
  const Function function = step.function;
  const auto at = [&](double x, double y) {
    return function == Function::cast ? cast_value(element, step.element, x)
                                      : apply_in(element, function, x, y);
  };
  Bounded result{at(a.value, b.value)};
  if (function == Function::eq && step.operands[0] == step.operands[1] && !std::isinf(a.slack))
    return result;
  if (a.slack > 0 || b.slack > 0) {
    if (can_jump(function, element, a, b)) return {result.value, HUGE_VAL};
    for (const double x : {a.value - a.slack, a.value + a.slack}) {
      result.slack = std::max(result.slack, gap_between(at(x, b.value - b.slack), result.value));
      if (b.slack == 0) continue;
      result.slack = std::max(result.slack, gap_between(at(x, b.value + b.slack), result.value));
    }
    const bool may_meet = function == Function::eq
                              ? std::abs(a.value - b.value) <= a.slack + b.slack
                              : element == Element::boolean;
    if (may_meet || (step.element == Element::boolean && function == Function::cast &&
                     std::abs(a.value) <= a.slack))
      result.slack = 1;
  }
  const bool is_inexact =
      function >= Function::exp || (function == Function::pow && is_float(element));
  if (is_inexact && std::isfinite(result.value))
    result.slack += kRoundingsOfAFunction * kRounding * std::abs(result.value) + kFlushed;
  if (step.element == Element::s64 && std::abs(result.value) > kLargestExactInteger)
    result.slack = HUGE_VAL;
  return result;
}

Bounded bounded_reduction(const Map::Step& step, std::span<const Bounded> terms) {
  const Function combination = combination_of(step.function);
  const bool is_real = is_float(step.element);
  double value = terms[0].value;
  double slacks = terms[0].slack;
  double sizes = std::abs(value);
  double extreme = std::max(sizes, 1 / sizes);
  for (const Bounded& term : terms.subspan(1)) {
    value = is_real ? apply_to_reals(combination, value, term.value)
                    : apply_in(step.element, combination, value, term.value);
    slacks =
        step.function >= Function::smallest ? std::max(slacks, term.slack) : slacks + term.slack;
    sizes += std::abs(term.value);
    extreme *= std::max(std::abs(term.value), 1 / std::abs(term.value));
  }
  const auto count = static_cast<double>(terms.size());
  const double rounded = is_real ? nearest_in(step.element, value) : value;
  if (step.function >= Function::smallest) return {rounded, slacks};
  // In another order, partial products may overflow or vanish.
  const bool is_safe =
      step.function == Function::sum || (slacks == 0 && (!is_real || extreme < 1e30));
  const bool is_exact = step.element != Element::s64 ||
                        (step.function == Function::sum ? sizes : extreme) <= kLargestExactInteger;
  if (!is_safe || !is_exact || (is_real && std::isfinite(sizes) && sizes > FLT_MAX / 2))
    return {rounded, HUGE_VAL};
  if (!is_real || !std::isfinite(value))
    return {rounded, std::isfinite(value) || std::isinf(slacks) ? slacks : 0};
  if (step.function == Function::product) return {rounded, count * kRounding * std::abs(value)};
  // Rounding errors add up like a random walk, in chains of about the root of the count.
  const double roundings = std::min(count, 16 + 4 * std::sqrt(std::sqrt(count)));
  return {rounded, slacks + roundings * kRounding * sizes};
}

// Lists where the elements along some of the axes lie in a dense tensor, from the one numbered
// `first` on.
Shape offsets_along(const Map& map, bool reduced, const Shape& strides, int64_t first,
                    int64_t count) {
  Shape offsets(count);
  for (int64_t i = 0; i < count; ++i) {
    int64_t rest = first + i;
    for (size_t axis = map.sizes.size(); axis-- > 0 && rest > 0;) {
      if (map.is_reduced[axis] != reduced) continue;
      offsets[i] += rest % map.sizes[axis] * strides[axis];
      rest /= map.sizes[axis];
    }
  }
  return offsets;
}

// Evaluates some rows, where a row is the elements that are reduced together.
class MapRows {
 public:
  MapRows(const Map& map, int64_t first, int64_t rows)
      : map_(map),
        varies_(map.varying()),
        first_(first),
        rows_(rows),
        length_(map.reduced_elements()) {}

  void load(const Map::Operand& input, const View& bytes) {
    Shape shape = map_.sizes;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = input.strides[axis] == 0 ? 1 : shape[axis];
    Column column;
    with_loader(input.element, bytes, [&](auto read) {
      for_each_place(shape, columns_.size(), [&](int64_t at) { column.push_back({read(at)}); });
    });
    columns_.push_back(std::move(column));
  }

  void compute(const Map::Step& step) {
    const int64_t width = width_of(columns_.size());
    const size_t arity = arity_of(step.function);
    Column column(rows_ * width, {step.number});
    for (int64_t row = 0; arity > 0 && row < rows_; ++row) {
      const auto operand = [&](size_t i, int64_t at) {
        const size_t value = step.operands[i];
        if (i >= arity) return Bounded{};
        return columns_[value][varies_[value] ? row * length_ + at : row];
      };
      if (is_reduction(step.function)) {
        Column terms(length_);
        for (int64_t at = 0; at < length_; ++at) terms[at] = operand(0, at);
        column[row] = bounded_reduction(step, terms);
        continue;
      }
      const Element element = map_.element_of(step.operands[0]);
      for (int64_t at = 0; at < width; ++at) {
        column[row * width + at] =
            step.function == Function::where
                ? bounded_choice(operand(0, at), operand(1, at), operand(2, at))
                : bounded_step(step, element, operand(0, at), operand(1, at));
      }
    }
    columns_.push_back(std::move(column));
  }

  // Outputs that lie evenly apart go as one run.
  void hand_over(const TakeOutputs& take) const {
    Shape places;
    for_each_place(map_.out_shape(), map_.values() - 1, [&](int64_t at) { places.push_back(at); });
    Values values(places.size());
    Values slack(places.size());
    std::ranges::transform(columns_.back(), values.begin(), &Bounded::value);
    std::ranges::transform(columns_.back(), slack.begin(), &Bounded::slack);
    for (size_t first = 0, end = 0; first < places.size(); first = end) {
      const int64_t step = first + 1 < places.size() ? places[first + 1] - places[first] : 1;
      for (end = first + 1; end < places.size() && places[end] - places[end - 1] == step;) ++end;
      take({places[first], step, std::span(values).subspan(first, end - first),
            std::span(slack).subspan(first, end - first)});
    }
  }

 private:
  int64_t width_of(size_t value) const { return varies_[value] ? length_ : 1; }

  template <class Visit>
  void for_each_place(const Shape& shape, size_t value, Visit visit) const {
    const Shape strides = map_strides(shape);
    const Shape within = offsets_along(map_, true, strides, 0, width_of(value));
    for (const int64_t row : offsets_along(map_, false, strides, first_, rows_)) {
      for (const int64_t at : within) visit(row + at);
    }
  }

  const Map& map_;
  std::vector<bool> varies_;
  int64_t first_;
  int64_t rows_;
  int64_t length_;
  std::vector<Column> columns_;
};

}  // namespace

void evaluate_map(const Map& map, const TensorViews& inputs, const TakeOutputs& take) {
  const int64_t elements = Tensor{.shape = map.sizes}.elements();
  const int64_t rows = elements / map.reduced_elements();
  const int64_t at_once = ceil_div(kElementsAtOnce, map.reduced_elements());
  const int64_t work = 16 * elements * static_cast<int64_t>(map.values());
  parallel_for(ceil_div(rows, at_once), work, [&](int64_t task) {
    MapRows some(map, task * at_once, std::min(at_once, rows - task * at_once));
    for (size_t i = 0; i < map.inputs.size(); ++i)
      some.load(map.inputs[i], inputs.at(Map::role_of(i)));
    for (const Map::Step& step : map.steps) some.compute(step);
    some.hand_over(take);
  });
}

Values map_test_values(const Map& map, const Tensor& input, int set, uint64_t seed) {
  constexpr std::array kRareReals = {0.0, -0.0,  1.0,      -1.0,      0.5,
                                     2.5, 1e-30, -1e-6,    80.0,      -95.0,
                                     1e9, -3e38, HUGE_VAL, -HUGE_VAL, double{NAN}};
  const bool multiplies =
      std::ranges::count(map.steps, Function::product, &Map::Step::function) > 0;
  // Most rows of a reduction stay clear of the rare values.
  const double rarity = set == 0 ? 0 : 0.3 / static_cast<double>(map.reduced_elements());
  const auto [least, most] = limits_of(input.element);
  std::mt19937_64 random(seed * 2 + set);
  Values values(std::min(input.elements(), kPoolElements));
  for (double& value : values) {
    const double fraction = draw_fraction(random);
    const bool is_rare = draw_fraction(random) < rarity;
    if (is_float(input.element)) {
      const double usual = multiplies ? 0.99 + fraction / 50 : (2 * fraction - 1) * kTypicalSum;
      value = is_rare ? kRareReals[random() % kRareReals.size()] : usual;
    } else if (element_bytes(input.element) == 1) {
      value = least - 0.5 + fraction * (most - least + 1);
    } else {
      value = (2 * fraction - 1) * (is_rare ? std::min(most, 0x1p40) : 20);
    }
    value = nearest_in(input.element, value);
  }
  return values;
}

}  // namespace hone
