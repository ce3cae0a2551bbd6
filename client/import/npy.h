// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "schema/elements.h"

namespace hone {

struct Array {
  Shape shape;
  Values values;
  std::string type;                 // As NumPy names it, such as "float32" or "uint8".
  std::vector<uint64_t> wide_bits;  // Integers of 64 bits are here too, since `values` rounds them.
};

// Takes floats, integers and bools of up to eight bytes, and the bfloat16 of the ml_dtypes package,
// in either byte order and in C or Fortran order. `name` is for messages.
Array parse_npy(std::string_view bytes, const std::string& name);

// NumPy has no bf16, so that is written as float32. `tensor` is not of b1.
std::string to_npy(const Tensor& tensor, const Bytes& bytes);
// `type` is one of NumPy's names.
std::string to_npy(std::string_view type, const Shape& shape, const Bytes& bytes);

}  // namespace hone
