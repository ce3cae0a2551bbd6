#include "graph/types.h"

#include <algorithm>
#include <numeric>

#include "schema/strides.h"

namespace hone::graph {
namespace {

constexpr size_t kMostAxes = 24;
constexpr double kMostElements = 0x1p48;

constexpr std::array<std::pair<Type, Element>, 8> kElements = {{{Type::f32, Element::f32},
                                                                {Type::f16, Element::f16},
                                                                {Type::bf16, Element::bf16},
                                                                {Type::s32, Element::s32},
                                                                {Type::s8, Element::s8},
                                                                {Type::u8, Element::u8},
                                                                {Type::s64, Element::s64},
                                                                {Type::boolean, Element::boolean}}};

}  // namespace

Type type_numbered(int64_t number) {
  return static_cast<Type>(std::clamp<int64_t>(number, 0, INT32_MAX));
}

std::optional<Element> element_of(Type type) {
  const auto* found = std::ranges::find(kElements, type, &std::pair<Type, Element>::first);
  return found != kElements.end() ? std::optional(found->second) : std::nullopt;
}

Type type_of(Element element) {
  const auto* found = std::ranges::find(kElements, element, &std::pair<Type, Element>::second);
  return found != kElements.end() ? found->first : Type::unknown;
}

bool is_numeric(Type type) {
  return (type >= Type::f32 && type <= Type::u64 && type != Type::string) || type == Type::bf16;
}

bool is_real(Type type) { return type == Type::f32 || type == Type::f64 || is_half(type); }

std::string type_text(Type type) {
  constexpr auto kNames =
      words("", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "", "bool",
            "float16", "float64", "uint32", "uint64", "", "", "bfloat16");
  if (is_nibble(type)) return type == Type::u4 ? "uint4" : "int4";
  const auto number = static_cast<size_t>(type);
  return is_numeric(type) ? std::string(kNames[number])
                          : fmt::format("ONNX's type number {}", number);
}

Data mapped(Data data, std::function<double(double)> function) {
  return [data = std::move(data), function = std::move(function)] {
    Values values = data();
    std::ranges::transform(values, values.begin(), function);
    return values;
  };
}

Data broadcast(const Data& data, const Shape& shape, const Shape& wanted) {
  if (common_shape(shape, wanted) != wanted)
    reject("the shape {} does not fit {}", shape_text(shape), shape_text(wanted));
  if (product(shape) == product(wanted)) return data;
  Shape strides(wanted.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides[wanted.size() - shape.size() + axis] = shape[axis] == 1 ? 0 : product(shape, axis + 1);
  return [=] { return strided(data(), wanted, strides); };
}

Values strided(const Values& values, const Shape& shape, const Shape& strides, int64_t start) {
  Values result(product(shape));
  auto next = result.begin();
  for_each_offset(shape, strides, start, [&](int64_t at) { *next++ = values[at]; });
  return result;
}

std::optional<Shape> plausible(Shape shape) {
  double elements = 1;
  for (const int64_t size : shape) {
    if (size < 0) return std::nullopt;
    elements *= std::max(1.0, static_cast<double>(size));
  }
  return shape.size() <= kMostAxes && elements <= kMostElements ? std::optional(std::move(shape))
                                                                : std::nullopt;
}

int64_t product(const Shape& shape, size_t first, size_t end) {
  int64_t all = 1;
  for (size_t axis = first; axis < std::min(end, shape.size()); ++axis) {
    if (__builtin_mul_overflow(all, shape[axis], &all)) reject("its sizes overflow");
  }
  return all;
}

size_t axis_among(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) reject("it has no axis {} among {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape counting(int64_t first, int64_t end) {
  Shape numbers(std::max<int64_t>(end - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Shape common_shape(const Shape& a, const Shape& b) {
  Shape common = a.size() > b.size() ? a : b;
  const Shape& shorter = a.size() > b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = common[common.size() - shorter.size() + axis];
    if (size != shorter[axis] && size != 1 && shorter[axis] != 1)
      reject("the shape {} does not fit {}", shape_text(a), shape_text(b));
    size = size == 1 ? shorter[axis] : size;
  }
  return common;
}

Shape permuted(const Shape& list, const Shape& order) {
  Shape result(order.size());
  std::ranges::transform(order, result.begin(), [&](int64_t from) { return list.at(from); });
  return result;
}

Shape inverse_order(const Shape& order) {
  Shape inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse.at(order[i]) = i;
  return inverse;
}

}  // namespace hone::graph
