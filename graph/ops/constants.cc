// The operators that make constants, and those that give a tensor's sizes.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

Term listed(const Site& site, Type type, Shape shape, const Values& values) {
  return site.terms.constant(type, std::move(shape), [values] { return values; });
}

Term stored(const Site& site, const Attribute& attribute) {
  if (!attribute.tensor) reject("its value is no tensor");
  return site.terms.constant(attribute.tensor->type, attribute.tensor->shape,
                             attribute.tensor->data);
}

Term constant_node(const Site& site) {
  if (site.node.attributes.size() != 1) reject("it does not have one value");
  const auto& [key, attribute] = *site.node.attributes.begin();
  if (!key.starts_with("value_int") && !key.starts_with("value_float"))
    return stored(site, attribute);
  const Values values = site.node.reals(key).value();
  return listed(site, key.starts_with("value_int") ? Type::s64 : Type::f32,
                key.ends_with('s') ? Shape{std::ssize(values)} : Shape{}, values);
}

Term constant_of_shape(const Site& site) {
  const Attribute* value = site.node.attribute("value");
  const Term fill =
      value != nullptr ? reshape(stored(site, *value), {}) : site.terms.scalar(Type::f32, 0);
  return broadcast(fill, site.node.integers("shape", 0).value_or(Shape{}));
}

Term sizes(const Site& site) {
  const Shape& shape = site[0]->shape;
  const auto within = [rank = std::ssize(shape)](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = within(site.node.integer("start", 0));
  const int64_t end = std::max(start, within(site.node.integer("end", std::ssize(shape))));
  return listed(site, Type::s64, {end - start}, {shape.begin() + start, shape.begin() + end});
}

Term range(const Site& site) {
  const double start = site.number("start", 0);
  const double step = site.number("delta", 2);
  const double count = std::ceil((site.number("limit", 1) - start) / step);
  if (!std::isfinite(count)) reject("it does not end");
  const Term places = site.terms.ramp(Type::f64, 1, 0, moderate_integer(std::max(count, 0.0)));
  return cast(places * step + start, site[0]->type);
}

Term identity_matrix(const Site& site) {
  if (site[0]->rank() != 2) reject("its input is no matrix");
  const Term rows = site.terms.ramp(Type::s64, 2, 0, site[0]->shape[0]);
  const Term columns = site.terms.ramp(Type::s64, 2, 1, site[0]->shape[1]);
  return cast(apply(Function::eq, rows + static_cast<double>(site.node.integer("k", 0)), columns),
              type_numbered(site.node.integer("dtype", static_cast<int>(site[0]->type))));
}

// The window is a sum of cosines with these factors.
Rule window_rule(std::string op, std::array<double, 3> factors) {
  return {std::move(op), "output_datatype periodic", [factors](const Site& site) {
            const double size = site.number("size", 0);
            const double period = site.node.integer("periodic", 1) != 0 ? size : size - 1;
            const Term angles = site.terms.ramp(Type::f64, 1, 0, moderate_integer(size)) *
                                (2 * std::numbers::pi / period);
            const Term window = apply(Function::cos, angles) * factors[1] +
                                apply(Function::cos, angles * 2) * factors[2] + factors[0];
            return cast(window, type_numbered(site.node.integer("output_datatype", 1)));
          }};
}

}  // namespace

Rules constant_rules() {
  return {{"Constant", "value sparse_value value_int value_ints value_float value_floats",
           constant_node},
          {"ConstantOfShape", "value", constant_of_shape},
          {"Shape", "start end", sizes},
          {"Size", "",
           [](const Site& s) {
             return s.terms.scalar(Type::s64, static_cast<double>(s[0]->elements()));
           }},
          {"Range", "stash_type", range},
          {"EyeLike", "dtype k", identity_matrix},
          window_rule("HannWindow", {0.5, -0.5, 0}),
          window_rule("HammingWindow", {25.0 / 46, -21.0 / 46, 0}),
          window_rule("BlackmanWindow", {0.42, -0.5, 0.08})};
}

}  // namespace hone::graph
