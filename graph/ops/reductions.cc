// Reductions, and what is made of them along one axis.
#include <algorithm>

#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

// A running sum takes each pair of places on its axis.
constexpr int64_t kLongestRunningSum = 8192;

using Reduction = std::function<Term(Term, const Shape&)>;

Term without_axes(const Site& site, Term reduced, const Shape& axes) {
  if (site.node.integer("keepdims", 1) != 0) return reduced;
  Shape shape;
  for (int64_t axis = 0; axis < reduced->rank(); ++axis) {
    if (std::ranges::count(axes, axis) + std::ranges::count(axes, axis - reduced->rank()) == 0)
      shape.push_back(reduced->shape[axis]);
  }
  return reshape(reduced, shape);
}

Rule reduction_rule(std::string op, Reduction reduction) {
  return {std::move(op), "axes keepdims noop_with_empty_axes",
          in_float32([reduction = std::move(reduction)](const Site& site) {
            Shape axes = site.node.integers("axes", 1).value_or(Shape{});
            if (axes.empty() && site.node.integer("noop_with_empty_axes", 0) == 0)
              axes = counting(0, site[0]->rank());
            return without_axes(site, reduction(site[0], axes), axes);
          })};
}

Term sum_over(Term x, const Shape& axes) { return reduce(Function::sum, x, axes); }

// Integers go through float64, which only constants can.
Term on_reals(Function function, Term x) {
  return is_real(x->type) ? apply(function, x) : cast(apply(function, cast(x, Type::f64)), x->type);
}

// An infinite largest value is the result itself, and must not be subtracted.
Term log_sum_exp(Term x, const Shape& axes) {
  const Term largest = reduce(Function::largest, x, axes);
  const Term shift = where(apply(Function::eq, largest - largest, 0), largest, like(x, 0));
  return on_reals(Function::log, sum_over(on_reals(Function::exp, x - shift), axes)) + shift;
}

// NaN counts as the extreme, as in NumPy.
Term place_of_extreme(Function extreme, Term x, size_t axis, bool last) {
  const Shape axes = {static_cast<int64_t>(axis)};
  if (x->type == Type::boolean) x = cast(x, Type::u8);
  Term is_extreme = apply(Function::eq, x, reduce(extreme, x, axes));
  if (is_real(x->type))
    is_extreme = apply(Function::bit_or, is_extreme, negation(apply(Function::eq, x, x)));
  const Term places = x->terms->ramp(Type::s32, x->rank(), axis, x->shape[axis]);
  const Term none = like(places, last ? -1 : static_cast<double>(x->shape[axis]));
  return reduce(last ? Function::largest : Function::smallest, where(is_extreme, places, none),
                axes);
}

Rule place_rule(std::string op, Function extreme) {
  return {std::move(op), "axis keepdims select_last_index", [extreme](const Site& site) {
            const size_t axis = site.axis("axis", 0);
            const bool last = site.node.integer("select_last_index", 0) != 0;
            const Term place = place_of_extreme(extreme, widened(site[0]), axis, last);
            return without_axes(site, cast(place, Type::s64), {static_cast<int64_t>(axis)});
          }};
}

// Before opset 13, these ran over all the axes from theirs on.
Rule softmax_rule(std::string op, std::function<Term(Term, size_t)> along) {
  return {std::move(op), "axis", in_float32([along = std::move(along)](const Site& site) {
            const Term x = site[0];
            if (site.node.opset >= 13) return along(x, site.axis("axis", -1));
            const size_t axis = site.axis("axis", 1);
            Shape rows(x->shape.begin(), x->shape.begin() + static_cast<int64_t>(axis));
            rows.push_back(product(x->shape, axis));
            return reshape(along(reshape(x, rows), axis), x->shape);
          })};
}

Term less_largest(Term x, size_t axis) {
  return x - reduce(Function::largest, x, {static_cast<int64_t>(axis)});
}

Term softmax(Term x, size_t axis) {
  const Term powers = apply(Function::exp, less_largest(x, axis));
  return powers * (1 / sum_over(powers, {static_cast<int64_t>(axis)}));
}

Term log_softmax(Term x, size_t axis) {
  const Term shifted = less_largest(x, axis);
  return shifted - apply(Function::log,
                         sum_over(apply(Function::exp, shifted), {static_cast<int64_t>(axis)}));
}

Term hardmax(Term x, size_t axis) {
  const Term places = x->terms->ramp(Type::s32, x->rank(), axis, x->shape[axis]);
  return cast(apply(Function::eq, places, place_of_extreme(Function::largest, x, axis, false)),
              x->type);
}

Term running(Function reduction, const Site& site) {
  const Term x = site[0];
  const size_t axis = axis_among(moderate_integer(site.number("axis", 1)), x->rank());
  const int64_t size = x->shape[axis];
  if (size > kLongestRunningSum)
    return site.terms.opaque(x->type, x->shape,
                             fmt::format("its axis is longer than {}", kLongestRunningSum));
  Shape spread = x->shape;
  spread.insert(spread.begin() + static_cast<int64_t>(axis), 1);
  Term own = site.terms.ramp(Type::s32, x->rank() + 1, axis, size);
  Term other = site.terms.ramp(Type::s32, x->rank() + 1, axis + 1, size);
  if (site.node.integer("reverse", 0) != 0) std::swap(own, other);
  const Term counts =
      apply(site.node.integer("exclusive", 0) != 0 ? Function::lt : Function::le, other, own);
  const Term terms = where(counts, reshape(x, spread), like(x, reduction == Function::sum ? 0 : 1));
  return reshape(reduce(reduction, terms, {static_cast<int64_t>(axis) + 1}), x->shape);
}

}  // namespace

Rules reduction_rules() {
  Rules rules = {reduction_rule("ReduceMean", mean),
                 reduction_rule("ReduceSumSquare",
                                [](Term x, const Shape& axes) { return sum_over(x * x, axes); }),
                 reduction_rule("ReduceL1",
                                [](Term x, const Shape& axes) {
                                  return sum_over(apply(Function::abs, x), axes);
                                }),
                 reduction_rule("ReduceL2",
                                [](Term x, const Shape& axes) {
                                  return on_reals(Function::sqrt, sum_over(x * x, axes));
                                }),
                 reduction_rule("ReduceLogSum",
                                [](Term x, const Shape& axes) {
                                  return on_reals(Function::log, sum_over(x, axes));
                                }),
                 reduction_rule("ReduceLogSumExp", log_sum_exp),
                 place_rule("ArgMax", Function::largest),
                 place_rule("ArgMin", Function::smallest),
                 softmax_rule("Softmax", softmax),
                 softmax_rule("LogSoftmax", log_softmax),
                 softmax_rule("Hardmax", hardmax),
                 {"CumSum", "exclusive reverse",
                  in_float32([](const Site& s) { return running(Function::sum, s); })},
                 {"CumProd", "exclusive reverse",
                  in_float32([](const Site& s) { return running(Function::product, s); })}};
  for (const auto& [op, function] : {std::pair{"ReduceSum", Function::sum},
                                     {"ReduceProd", Function::product},
                                     {"ReduceMin", Function::smallest},
                                     {"ReduceMax", Function::largest}}) {
    rules.push_back(reduction_rule(
        op, [f = function](Term x, const Shape& axes) { return reduce(f, x, axes); }));
  }
  return rules;
}

}  // namespace hone::graph
