// Says where in memory a tensor's elements lie, in a form that reshaping does not change. So a
// transpose that is reshaped, as in a channel shuffle or a split into heads, still moves nothing.
#pragma once

#include <optional>

#include "graph/types.h"

namespace hone::graph {

struct Factor {
  int64_t size = 1;
  int64_t stride = 0;

  bool operator==(const Factor&) const = default;
};

// These nested loops, the outermost first, visit the elements in row-major order. None has the size
// 1, and no two could be one.
using Walk = std::vector<Factor>;

// Drops and joins factors until they are a Walk.
Walk joined(const std::vector<Factor>& factors);
Walk walk_of(const Shape& shape, const Shape& strides);
// The axes lie in memory in this order, the outermost first, and the last is `pitch` long there if
// that is more than its size.
Walk walk_in_order(const Shape& shape, const Shape& order, int64_t pitch = 0);

// These give nothing if the shape's axes do not fall on the walk's factors.
std::optional<Walk> transposed(const Walk& walk, const Shape& shape, const Shape& order);
std::optional<Walk> repeated(const Walk& walk, const Shape& shape, const Shape& wanted);
// It also moves `offset`.
std::optional<Walk> sliced(const Walk& walk, const Shape& shape, size_t axis, int64_t start,
                           int64_t count, int64_t step, int64_t& offset);
// Each axis must be one factor. One of size 1 gets the stride 0.
std::optional<Shape> strides_of(const Walk& walk, const Shape& shape);

// Gives the fewest axes on which each of the walks has strides. They have equally many elements.
std::optional<Shape> common_axes(const std::vector<Walk>& walks);
// Lists the axes from the longest stride to the shortest. One with the stride 0 stays behind the
// axis before it.
Shape memory_order(const Shape& strides);

}  // namespace hone::graph
