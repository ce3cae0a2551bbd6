// The arrays that a workload's caller hands over and gets back.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/workload.h"

namespace hone {

// `packed` and `workspace` belong to a Program; the others are a workload's tensors. Scales and
// zero points have the names of ONNX's QLinearConv, and ranges those of MXNet's fully connected
// layer.
enum class Role {
  input,
  weights,
  bias,
  residual,
  output,
  packed,
  workspace,
  x_scale,
  x_zero_point,
  w_scale,
  w_zero_point,
  y_scale,
  y_zero_point,
  add_scale,
  add_zero_point,
  min_weight,
  max_weight,
  min_bias,
  max_bias,
  min_data,
  max_data,
  min_output,
  max_output
};
constexpr auto names_of(Role) {
  return words("input", "weights", "bias", "residual", "output", "packed", "workspace", "x_scale",
               "x_zero_point", "w_scale", "w_zero_point", "y_scale", "y_zero_point", "add_scale",
               "add_zero_point", "min_weight", "max_weight", "min_bias", "max_bias", "min_data",
               "max_data", "min_output", "max_output");
}

// Beyond those, each argument of a custom kernel has a role of its own.
constexpr size_t kMostArguments = 32;
constexpr size_t kFirstArgument = 64;
constexpr size_t kRoles = kFirstArgument + 2 * kMostArguments;
constexpr Role argument_role(size_t position, bool is_written) {
  return static_cast<Role>(kFirstArgument + 2 * position + (is_written ? 1 : 0));
}
constexpr bool is_argument(Role role) { return role >= argument_role(0, false); }
constexpr size_t position_of(Role argument) {
  return (static_cast<size_t>(argument) - kFirstArgument) / 2;
}

// An argument's is "read3" or "written3".
std::string name(Role role);
Role parse_role(std::string_view word);

// Whether a kernel writes it.
constexpr bool is_result(Role role) {
  if (is_argument(role)) return role == argument_role(position_of(role), true);
  return role == Role::output || role >= Role::min_output;
}
// Whether it is a scale, a zero point or an end of a range.
constexpr bool is_quantisation(Role role) { return role >= Role::x_scale && !is_argument(role); }
// Whether it is handed over once, to `pack`, and not on each run.
bool is_constant(Role role, const Workload& workload);

using Shape = std::vector<int64_t>;

// Dense and row-major. A scalar has an empty shape.
struct Tensor {
  Role role = Role::input;
  Element element = Element::f32;
  Shape shape;
  // For b1, the axis that is summed over. Eight elements along it share a byte, low bit first.
  size_t bit_axis = 0;

  int64_t elements() const;
  // `shape`, but with the bit axis of b1 counted in bytes.
  Shape stored_shape() const;
  int64_t bytes() const;
};

// In the order of Role, without those that the workload lacks. A custom kernel's arrays are bytes.
std::vector<Tensor> tensors_of(const Workload& workload);
// Of them all.
int64_t tensor_bytes(const Workload& workload);

// `role` is one that the workload has.
Tensor tensor_of(const Workload& workload, Role role);

// For people: that of its role, or the one that a custom kernel gives it.
std::string tensor_name(const Workload& workload, Role role);

// For b1, the byte that eight elements share.
int64_t element_bytes(Element element);

// "1x56x56x64", or "scalar".
std::string shape_text(const Shape& shape);

}  // namespace hone
