#include "client/import/onnx/node.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace hone::graph {

int64_t Value::elements() const { return product(shape.value()); }

std::optional<double> Value::scalar() const {
  return numbers && numbers->size() == 1 ? std::optional(numbers->front()) : std::nullopt;
}

std::optional<Element> Value::element() const {
  switch (type) {
    case onnx::TensorProto::FLOAT: return Element::f32;
    case onnx::TensorProto::FLOAT16: return Element::f16;
    case onnx::TensorProto::BFLOAT16: return Element::bf16;
    case onnx::TensorProto::INT32: return Element::s32;
    case onnx::TensorProto::INT8: return Element::s8;
    case onnx::TensorProto::UINT8: return Element::u8;
    default: return std::nullopt;
  }
}

const Value& Node::shaped(size_t index) const {
  const Value* value = input(index);
  if (value == nullptr) reject("it lacks input {}", index + 1);
  if (!value->shape) reject("the shape of its input '{}' is not known", printable(value->name));
  return *value;
}

const onnx::AttributeProto* Node::attribute(const std::string& key) const {
  for (const onnx::AttributeProto& each : proto->attribute()) {
    if (each.name() == key) return &each;
  }
  return nullptr;
}

int64_t Node::integer(const std::string& key, int64_t fallback) const {
  return attribute(key) != nullptr ? attribute(key)->i() : fallback;
}

double Node::real(const std::string& key, double fallback) const {
  return attribute(key) != nullptr ? attribute(key)->f() : fallback;
}

std::string Node::text(const std::string& key, const std::string& fallback) const {
  return attribute(key) != nullptr ? attribute(key)->s() : fallback;
}

std::optional<Shape> Node::integers(const std::string& key, size_t index) const {
  if (const onnx::AttributeProto* list = attribute(key))
    return Shape(list->ints().begin(), list->ints().end());
  const Value* given = input(index);
  if (given == nullptr) return std::nullopt;
  if (!given->numbers) reject("its {} are not constant", key);
  Shape list(given->numbers->size());
  std::ranges::transform(*given->numbers, list.begin(), to_integer);
  return list;
}

Values for_all_axes(const Node& node, const Value& given, const Shape& axes, Values all,
                    size_t lists) {
  if (!given.numbers || given.numbers->size() != lists * axes.size())
    reject("its input '{}' does not fit its axes", printable(given.name));
  const int64_t rank = node.shaped(0).rank();
  for (size_t i = 0; i < given.numbers->size(); ++i)
    all[i / axes.size() * rank + axis_among(axes[i % axes.size()], rank)] = (*given.numbers)[i];
  return all;
}

int64_t product(const Shape& shape, size_t first) {
  return std::accumulate(shape.begin() + static_cast<ptrdiff_t>(first), shape.end(), int64_t{1},
                         std::multiplies());
}

int64_t to_integer(double value) {
  constexpr double kMost = 0x1p62;
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -kMost, kMost));
}

size_t axis_among(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) reject("it has no axis {} among {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace hone::graph
