// The types and shapes of a graph's values. Constants may have types that no kernel takes.
#pragma once

#include <functional>
#include <optional>

#include "schema/elements.h"

namespace hone::graph {

// These have ONNX's numbers, and a value may have any other of those too.
enum class Type : int {
  unknown = 0,
  f32 = 1,
  u8 = 2,
  s8 = 3,
  u16 = 4,
  s16 = 5,
  s32 = 6,
  s64 = 7,
  string = 8,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  u4 = 21,
  s4 = 22
};

// Gives the type with one of ONNX's numbers.
Type type_numbered(int64_t number);
// The result is empty for the types that Hone has no kernels for.
std::optional<Element> element_of(Type type);
Type type_of(Element element);
// Tells whether Hone can compute constants of the type.
bool is_numeric(Type type);
bool is_real(Type type);
inline bool is_half(Type type) { return type == Type::f16 || type == Type::bf16; }
// A constant of these can be rearranged and cast, and nothing else.
inline bool is_nibble(Type type) { return type == Type::u4 || type == Type::s4; }
// Gives NumPy's name for it, or else its number.
std::string type_text(Type type);

// A constant's numbers. They are computed only when asked for, since tuning needs no weights.
// Throws if they cannot be had.
using Data = std::function<Values()>;

Data mapped(Data data, std::function<double(double)> function);
// `data` repeated to fill `wanted`, as NumPy would. Throws if it does not fit.
Data broadcast(const Data& data, const Shape& shape, const Shape& wanted);
// Walks `shape`, where a step along each axis moves so far in `values`.
Values strided(const Values& values, const Shape& shape, const Shape& strides, int64_t start = 0);

// The result is empty if a size is negative, or there are more elements or axes than any model has.
std::optional<Shape> plausible(Shape shape);
// Multiplies the sizes from axis `first` up to `end`.
int64_t product(const Shape& shape, size_t first = 0, size_t end = SIZE_MAX);
// Gives an axis from 0 to `rank` - 1, where a negative `axis` counts from the end.
size_t axis_among(int64_t axis, int64_t rank);
// Lists the numbers from `first` up to `end`.
Shape counting(int64_t first, int64_t end);
// Gives the shape that both repeat to, as in NumPy.
Shape common_shape(const Shape& a, const Shape& b);
// Entry i of the result is entry order[i] of the list.
Shape permuted(const Shape& list, const Shape& order);
Shape inverse_order(const Shape& order);

}  // namespace hone::graph
