// Moving floats about, a vector at a time.
#pragma once

#include "kernels/cpu/device/vector.h"

namespace {

HONE_INLINE void copy_floats(float* to, const float* from, Index count) {
  Index at = 0;
  for (; at + kLanes <= count; at += kLanes) store(to + at, load(from + at));
  if (at < count) store(to + at, load(from + at, count - at), count - at);
}

HONE_INLINE void zero_floats(float* to, Index count) {
  if (count > 0) __builtin_memset(to, 0, count * sizeof(float));
}

// Reads a block of at most kLanes rows and columns, whose rows are `Stride` apart, and calls
// sink(column, vector) with each of its columns. Lanes past the last row are zero.
template <Index Stride, class Sink>
HONE_INLINE void for_each_column(const float* from, Index rows, Index columns, Sink sink) {
  Vec block[kLanes];
  HONE_UNROLL for (Index row = 0; row < kLanes; ++row) {
    block[row] = row < rows ? load(from + row * Stride, columns) : Vec{};
  }
  transpose(block);
  HONE_UNROLL for (Index column = 0; column < kLanes; ++column) {
    if (column < columns) sink(column, block[column]);
  }
}

}  // namespace
