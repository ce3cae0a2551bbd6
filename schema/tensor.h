// The operands of a workload: the arrays that its caller hands over and gets back.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/role.h"
#include "schema/workload.h"

namespace hone {

using Shape = std::vector<int64_t>;

// A constant is handed over once, when the weights are packed, and the others on each run.
enum class Use { constant, input, output };

// A tensor is dense and row-major, unless it has strides. A scalar has an empty shape.
struct Tensor {
  Role role = Role::input;
  Element element = Element::f32;
  Shape shape;
  Use use = Use::input;
  std::optional<Layout> layout;  // Only images have one, which says where their channels are.
  // For b1, this is the axis that is summed over. Eight elements along it share a byte, low bit
  // first.
  size_t bit_axis = 0;
  // A step along each axis moves so many elements in the memory that a kernel gets. The kernel
  // leaves the gaps alone. Files, definitions and test data hold every tensor dense.
  Shape strides;

  int64_t elements() const;
  // This is `shape`, but with the bit axis of b1 counted in bytes.
  Shape stored_shape() const;
  int64_t bytes() const;
  // Counts the bytes from the first element to the last in a kernel's memory, gaps included.
  int64_t span_bytes() const;
};

// Lists the workload's operands, in the order in which libhone and exports take those of each use.
std::vector<Tensor> tensors_of(const Workload& workload);
// Adds up the bytes of all the operands, at their largest.
int64_t tensor_bytes(const Workload& workload);
// Throws if the workload has no operand of this role.
Tensor tensor_of(const Workload& workload, Role role);
// A role that the workload lacks is no constant.
bool is_constant(Role role, const Workload& workload);
// Names an operand for people: by its role, or as a custom kernel calls it.
std::string tensor_name(const Workload& workload, Role role);

// Tells whether any operand has strides.
bool has_strides(const Workload& workload);

// Eight elements of b1 share the one byte.
int64_t element_bytes(Element element);
// Gives a text such as "1x56x56x64", or "scalar".
std::string shape_text(const Shape& shape);

}  // namespace hone
