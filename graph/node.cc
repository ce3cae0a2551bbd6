#include "graph/node.h"

#include <algorithm>

namespace hone::graph {

int64_t Value::elements() const { return product(shape.value()); }

std::optional<double> Value::scalar() const {
  return numbers && numbers->size() == 1 ? std::optional(numbers->front()) : std::nullopt;
}

const Value& Node::shaped(size_t index) const {
  const Value* value = input(index);
  if (value == nullptr) reject("it lacks input {}", index + 1);
  if (!value->shape) reject("the shape of its input '{}' is not known", printable(value->name));
  return *value;
}

const Attribute* Node::attribute(const std::string& key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? nullptr : &found->second;
}

int64_t Node::integer(const std::string& key, int64_t fallback) const {
  if (attribute(key) == nullptr) return fallback;
  if (attribute(key)->integers.size() != 1) reject("its {} is not one whole number", key);
  return moderate_integer(static_cast<double>(attribute(key)->integers[0]));
}

double Node::real(const std::string& key, double fallback) const {
  const Values given = reals(key).value_or(Values{fallback});
  if (given.size() != 1) reject("its {} is not one number", key);
  return given[0];
}

std::string Node::text(const std::string& key, const std::string& fallback) const {
  if (attribute(key) == nullptr) return fallback;
  if (attribute(key)->texts.size() != 1) reject("its {} is not one text", key);
  return attribute(key)->texts[0];
}

std::optional<Values> Node::reals(const std::string& key, size_t index) const {
  if (const Attribute* list = attribute(key))
    return list->reals.empty() ? Values(list->integers.begin(), list->integers.end()) : list->reals;
  const Value* given = input(index);
  if (given == nullptr) return std::nullopt;
  if (given->numbers) return given->numbers;
  if (given->data && given->elements() <= kMostEagerElements) return given->data();
  reject("its {} '{}' is not a small constant", key, printable(given->name));
}

std::optional<Shape> Node::integers(const std::string& key, size_t index) const {
  const std::optional<Values> numbers = reals(key, index);
  if (!numbers) return std::nullopt;
  Shape list(numbers->size());
  std::ranges::transform(*numbers, list.begin(), moderate_integer);
  return list;
}

Values for_all_axes(const Node& node, const Values& given, const Shape& axes, Values all,
                    size_t lists) {
  if (given.size() != lists * axes.size())
    reject("it has {} numbers for {} axes", given.size(), axes.size());
  const int64_t rank = node.shaped(0).rank();
  for (size_t i = 0; i < given.size(); ++i)
    all[i / axes.size() * rank + axis_among(axes[i % axes.size()], rank)] = given[i];
  return all;
}

int64_t moderate_integer(double value) {
  constexpr double kMost = 0x1p60;
  return to_integer(std::clamp(value, -kMost, kMost));
}

}  // namespace hone::graph
