// Tensors whose elements lie at strides, which count elements.
#pragma once

#include <utility>

#include "schema/elements.h"

namespace hone {

// Gives the strides of a dense, row-major tensor.
Shape dense_strides(const Shape& shape);
// Counts the elements from the first to the last, gaps included.
int64_t span_of(const Shape& shape, const Shape& strides);
// The result is false if each axis steps over all that the axes with shorter strides span.
bool overlaps_itself(const Shape& shape, const Shape& strides);

// Calls visit(offset) for each element, in row-major order.
template <class Visit>
void for_each_offset(const Shape& shape, const Shape& strides, int64_t offset, Visit visit) {
  if (shape.empty()) return visit(offset);
  int64_t rows = shape.back() > 0 ? 1 : 0;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) rows *= shape[axis];
  Shape place(shape.size());
  for (; rows > 0; --rows) {
    for (int64_t i = 0; i < shape.back(); ++i) visit(offset + i * strides.back());
    for (size_t axis = shape.size() - 1; axis-- > 0;) {
      offset += strides[axis];
      if (++place[axis] < shape[axis]) break;
      offset -= strides[axis] * std::exchange(place[axis], 0);
    }
  }
}

// These copy between the memory of a tensor that has strides and its dense form.
Bytes gather(const Tensor& tensor, const std::byte* strided);
void scatter(const Tensor& tensor, const std::byte* dense, std::byte* strided);

}  // namespace hone
