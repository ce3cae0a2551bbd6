// The operators that pick or place elements by their indices.
#include <algorithm>

#include "graph/evaluate.h"
#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

// Evenly rising constants are a slice, which moves nothing.
Term picked_slices(const Site& site, size_t axis) {
  const Term x = site[0];
  const int64_t size = x->shape[axis];
  Values list = site.node.shaped(1).numbers.value_or(Values{});
  for (double& index : list) index += index < 0 ? static_cast<double>(size) : 0;
  const double step = list.size() > 1 ? list[1] - list[0] : 1;
  const auto is_uneven = [&](double a, double b) { return b - a != step; };
  if (list.empty() || step < 1 || step > static_cast<double>(size) ||
      std::ranges::adjacent_find(list, is_uneven) != list.end())
    return gather(x, axis, reshape(site[1], {site[1]->elements()}));
  return slice(x, axis, moderate_integer(list[0]), std::ssize(list), moderate_integer(step));
}

Term gather_node(const Site& site) {
  const size_t axis = site.axis("axis", 0);
  Shape shape = site[0]->shape;
  shape.insert(shape.erase(shape.begin() + static_cast<int64_t>(axis)), site[1]->shape.begin(),
               site[1]->shape.end());
  return reshape(picked_slices(site, axis), shape);
}

// Gives an index as a part of one into several axes. One that is out of range puts the whole out
// of range too.
Term flat_part(Term index, int64_t size, int64_t stride, int64_t total) {
  index = cast(index, Type::s64);
  const auto length = static_cast<double>(size);
  const Term is_inside = apply(Function::bit_and, apply(Function::lt, index, length),
                               apply(Function::le, like(index, -length), index));
  const Term place = where(apply(Function::lt, index, 0), index + length, index);
  return where(is_inside, place * static_cast<double>(stride),
               like(index, static_cast<double>(total)));
}

// Gives the place of each element that GatherElements reads, among all of the data's.
Term places_of_elements(const Site& site) {
  const Term x = site[0];
  const Term indices = site[1];
  const size_t along = site.axis("axis", 0);
  if (indices->rank() != x->rank()) reject("its indices do not have its input's rank");
  Term places = flat_part(indices, x->shape[along], product(x->shape, along + 1), x->elements());
  for (size_t axis = 0; axis < x->shape.size(); ++axis) {
    if (axis == along) continue;
    if (indices->shape[axis] > x->shape[axis]) reject("its indices do not fit its input");
    places = places + site.terms.ramp(Type::s64, x->rank(), axis, indices->shape[axis]) *
                          static_cast<double>(product(x->shape, axis + 1));
  }
  return reshape(places, {places->elements()});
}

// Gives the place of each slice that GatherND reads, among the data's first axes.
Term places_of_slices(const Site& site, int64_t batch) {
  const Term x = site[0];
  const Term indices = site[1];
  if (batch < 0 || batch >= std::min(x->rank(), indices->rank()))
    reject("its batch_dims is {}", batch);
  const int64_t end = batch + indices->shape.back();
  if (end == batch || end > x->rank() ||
      product(x->shape, 0, batch) != product(indices->shape, 0, batch))
    reject("its indices do not fit its input");
  const Shape rows = {product(x->shape, 0, batch),
                      product(indices->shape, batch, indices->shape.size() - 1)};
  Term places = site.terms.ramp(Type::s64, 2, 0, rows[0]) *
                static_cast<double>(product(x->shape, batch, end));
  for (int64_t axis = batch; axis < end; ++axis) {
    const Term index = reshape(slice(indices, indices->shape.size() - 1, axis - batch, 1), rows);
    places = places + flat_part(index, x->shape[axis], product(x->shape, axis + 1, end),
                                product(x->shape, 0, end));
  }
  return reshape(places, {places->elements()});
}

Term as_rows(Term x, size_t end) {
  return reshape(x, {product(x->shape, 0, end), product(x->shape, end)});
}

Term gather_elements(const Site& site) {
  return reshape(gather(as_rows(site[0], SIZE_MAX), 0, places_of_elements(site)), site[1]->shape);
}

Term gather_nd(const Site& site) {
  const int64_t batch = site.node.integer("batch_dims", 0);
  const Term places = places_of_slices(site, batch);
  const int64_t end = batch + site[1]->shape.back();
  Shape shape(site[1]->shape.begin(), site[1]->shape.end() - 1);
  shape.insert(shape.end(), site[0]->shape.begin() + end, site[0]->shape.end());
  return reshape(gather(as_rows(site[0], end), 0, places), shape);
}

// With constant places, each row of the result is a known one of the data or of the updates.
Term scattered(const Site& site, Term places, size_t end) {
  const Term x = site[0];
  if (!places->is_constant || site.node.text("reduction", "none") != "none")
    return site.terms.opaque(x->type, x->shape,
                             "Hone scatters only to constant indices, and without a reduction");
  const Term rows = as_rows(x, end);
  const int64_t count = rows->shape[0];
  const Term sources = site.terms.constant(Type::s64, {count}, [places, count] {
    const Shape own = counting(0, count);
    Values all(own.begin(), own.end());
    auto update = static_cast<double>(count);
    for (const double place : evaluate(places)) {
      if (place >= static_cast<double>(count)) reject("an index is out of range");
      all[to_integer(place)] = update++;
    }
    return all;
  });
  const Term updates = reshape(site[2], {places->elements(), rows->shape[1]});
  return reshape(gather(concat({rows, updates}, 0), 0, sources), x->shape);
}

Term scatter_elements(const Site& site) {
  return scattered(site, places_of_elements(site), SIZE_MAX);
}

Term scatter_nd(const Site& site) {
  const Term places = places_of_slices(site, 0);
  return scattered(site, places, site[1]->shape.back());
}

Term one_hot(const Site& site) {
  const int64_t depth = moderate_integer(site.number("depth", 1));
  const size_t axis = axis_among(site.node.integer("axis", -1), site[0]->rank() + 1);
  Shape shape = site[0]->shape;
  shape.insert(shape.begin() + static_cast<int64_t>(axis), 1);
  const Term given = reshape(cast(site[0], Type::s64), shape);
  const Term place =
      where(apply(Function::lt, given, 0), given + static_cast<double>(depth), given);
  const auto value = [&](int64_t which) { return reshape(slice(site[2], 0, which, 1), {}); };
  return where(apply(Function::eq, place, site.terms.ramp(Type::s64, given->rank(), axis, depth)),
               value(1), value(0));
}

Term triangle(const Site& site) {
  const Term x = site[0];
  const Term rows = site.terms.ramp(Type::s64, 2, 0, x->shape.at(x->rank() - 2));
  const Term columns = site.terms.ramp(Type::s64, 2, 1, x->shape.back());
  const Term diagonal = site.has(1) ? rows + reshape(site[1], {}) : rows;
  const bool is_upper = site.node.integer("upper", 1) != 0;
  return where(apply(Function::le, is_upper ? diagonal : columns, is_upper ? columns : diagonal), x,
               like(x, 0));
}

}  // namespace

Rules indexing_rules() {
  return {{"Gather", "axis", gather_node},
          {"GatherElements", "axis", gather_elements},
          {"GatherND", "batch_dims", gather_nd},
          {"Scatter", "axis", scatter_elements},
          {"ScatterElements", "axis reduction", scatter_elements},
          {"ScatterND", "reduction", scatter_nd},
          {"OneHot", "axis", one_hot},
          {"Trilu", "upper", triangle}};
}

}  // namespace hone::graph
