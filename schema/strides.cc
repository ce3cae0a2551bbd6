#include "schema/strides.h"

#include <algorithm>

namespace hone {
namespace {

// Calls visit(dense offset, strided offset, bytes) for each run of adjacent elements.
template <class Visit>
void for_each_adjacent_run(const Tensor& tensor, Visit visit) {
  Shape shape = tensor.shape;
  Shape strides = tensor.strides;
  const int64_t unit = element_bytes(tensor.element);
  int64_t run = unit;
  if (!shape.empty() && strides.back() == 1) {
    run *= shape.back();
    shape.pop_back();
    strides.pop_back();
  }
  int64_t dense = 0;
  for_each_offset(shape, strides, 0, [&](int64_t offset) {
    visit(std::exchange(dense, dense + run), offset * unit, run);
  });
}

}  // namespace

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  // A shape that has not been validated may overflow, which its validation then reports.
  for (size_t axis = shape.size(); axis-- > 1;) {
    if (__builtin_mul_overflow(strides[axis], shape[axis], &strides[axis - 1]))
      strides[axis - 1] = INT64_MAX;
  }
  return strides;
}

int64_t span_of(const Shape& shape, const Shape& strides) {
  int64_t span = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) span += (shape[axis] - 1) * strides[axis];
  return span;
}

bool overlaps_itself(const Shape& shape, const Shape& strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(strides[axis], shape[axis]);
  }
  std::ranges::sort(axes);
  int64_t span = 1;
  for (const auto& [stride, size] : axes) {
    if (stride < span) return true;
    span += (size - 1) * stride;
  }
  return false;
}

Bytes gather(const Tensor& tensor, const std::byte* strided) {
  Bytes dense(tensor.bytes());
  for_each_adjacent_run(tensor, [&](int64_t to, int64_t from, int64_t bytes) {
    std::memcpy(&dense[to], strided + from, bytes);
  });
  return dense;
}

void scatter(const Tensor& tensor, const std::byte* dense, std::byte* strided) {
  for_each_adjacent_run(tensor, [&](int64_t from, int64_t to, int64_t bytes) {
    std::memcpy(strided + to, dense + from, bytes);
  });
}

}  // namespace hone
