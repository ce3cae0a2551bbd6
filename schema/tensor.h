// The arrays that a workload's caller hands over and gets back.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/workload.h"

namespace hone {

// `packed` and `workspace` belong to a Program; the others are a workload's tensors.
enum class Role { input, weights, bias, residual, output, packed, workspace };
constexpr auto names_of(Role) {
  return words("input", "weights", "bias", "residual", "output", "packed", "workspace");
}

using Shape = std::vector<int64_t>;

// Dense and row-major.
struct Tensor {
  Role role = Role::input;
  Element element = Element::f32;
  Shape shape;

  int64_t elements() const;
  int64_t bytes() const;
};

// In the order of Role, without those that the workload lacks.
std::vector<Tensor> tensors_of(const Workload& workload);

// A `b1` element counts as the byte that it takes in a .npy file.
int64_t element_bytes(Element element);

// "1x56x56x64".
std::string shape_text(const Shape& shape);

}  // namespace hone
