#include "schema/tensor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/numbers.h"
#include "schema/custom/definition.h"
#include "schema/ops/operator.h"
#include "schema/strides.h"

namespace hone {
namespace {

int64_t elements_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

}  // namespace

std::string tensor_name(const Workload& workload, Role role) {
  return is_argument(role) ? custom::definition_of(workload).arguments.at(position_of(role)).name
                           : name(role);
}

bool is_constant(Role role, const Workload& workload) {
  return std::ranges::any_of(tensors_of(workload), [&](const Tensor& tensor) {
    return tensor.role == role && tensor.use == Use::constant;
  });
}

int64_t Tensor::elements() const { return elements_in(shape); }

Shape Tensor::stored_shape() const {
  Shape stored = shape;
  if (element == Element::b1) stored[bit_axis] = ceil_div(stored[bit_axis], 8);
  return stored;
}

int64_t Tensor::bytes() const { return elements_in(stored_shape()) * element_bytes(element); }

int64_t Tensor::span_bytes() const {
  return strides.empty() ? bytes() : span_of(shape, strides) * element_bytes(element);
}

bool has_strides(const Workload& workload) {
  if (workload.custom() != nullptr) return false;  // Its definition may not be at hand.
  return std::ranges::any_of(tensors_of(workload),
                             [](const Tensor& tensor) { return !tensor.strides.empty(); });
}

std::vector<Tensor> tensors_of(const Workload& workload) {
  return workload.op().operands(workload);
}

int64_t tensor_bytes(const Workload& workload) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors_of(workload)) bytes += tensor.bytes();
  return bytes;
}

Tensor tensor_of(const Workload& workload, Role role) {
  for (Tensor& tensor : tensors_of(workload)) {
    if (tensor.role == role) return std::move(tensor);
  }
  fail("the workload has no {}", name(role));
}

int64_t element_bytes(Element element) {
  if (element == Element::s64) return 8;
  if (element == Element::f32 || element == Element::s32) return 4;
  return is_float(element) ? 2 : 1;
}

std::string shape_text(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

}  // namespace hone
