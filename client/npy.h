// NumPy's .npy files.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/tensor.h"

namespace hone {

struct Array {
  Shape shape;
  std::vector<float> values;  // Row-major.
};

// Takes float32 and float64, which it rounds, in either byte order and in C or Fortran order.
// `name` is for messages.
Array parse_npy(std::string_view bytes, const std::string& name);

std::string to_npy(const Shape& shape, std::span<const float> values);

}  // namespace hone
