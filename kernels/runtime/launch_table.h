// A Program's launches as plain data. Timing and libhone fill in these tables when they load a
// Program, and an export has them as constants, so that all three launch through the same code.
//
// This header stands alone, because exported libraries get a copy.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hone_launch {

constexpr int kMostArguments = 32;
constexpr int kAxes = 3;
constexpr int kMostTensorMaps = 2;
constexpr int kMostTensorAxes = 5;
constexpr int kTexelBytes = 16;

// These stand in the place of a buffer's number.
constexpr int kNull = -1;
constexpr int kNumber = -2;
constexpr int kLocalMemory = -3;

struct Argument {
  int buffer = kNull;  // The buffers are numbered in the Program's order.
  int64_t bytes = sizeof(void*);
  int64_t bits = 0;   // A number has these. For a buffer they are its stride, as in a Program.
  size_t texels = 0;  // If it is not 0, the buffer is passed as an image of this length.
};

// This is a TensorMap of schema/program.h, with its lists as CUDA's driver takes them.
struct TensorMap {
  int position;
  int64_t offset;
  bool rounds_to_tf32;
  bool has_windows;
  unsigned rank;
  uint64_t sizes[kMostTensorAxes];
  uint64_t strides[kMostTensorAxes];
  unsigned box[kMostTensorAxes];
  unsigned steps[kMostTensorAxes];
  int lower[kAxes];
  int upper[kAxes];
};

// A Step is a Launch of schema/program.h. Its geometry is 1 along an axis that it lacks.
struct Step {
  const char* entry;
  size_t grid[kAxes];
  size_t group[kAxes];
  size_t slice;
  unsigned shared_bytes;
  int argument_count;
  Argument arguments[kMostArguments];
  int repeats = kNull;  // This buffer begins with the number of times that its stage runs.
  int map_count = 0;
  TensorMap maps[kMostTensorMaps] = {};
};

inline const void* address_of(const Argument& argument, const void* const* buffers) {
  return argument.buffer >= 0 ? buffers[argument.buffer] : nullptr;
}

}  // namespace hone_launch
