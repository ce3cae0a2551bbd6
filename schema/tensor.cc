#include "schema/tensor.h"

#include <fmt/format.h>

#include <functional>
#include <numeric>

#include "base/numbers.h"
#include "schema/custom/definition.h"

namespace hone {
namespace {

struct Shapes {
  Shape input;
  Shape weights;
  Shape output;
  size_t input_summed = 0;  // The axes that the reduction runs along.
  size_t weights_summed = 0;
};

Shapes shapes_of(const Conv& conv) {
  Shapes shapes{{conv.n}, {conv.k, conv.c / conv.groups}, {conv.n}};
  if (conv.transposed) shapes.weights = {conv.c, conv.k / conv.groups};
  for (const Axis& axis : conv.axes) {
    shapes.input.push_back(axis.in);
    shapes.weights.push_back(axis.filter);
    shapes.output.push_back(conv.out(axis));
  }
  const int64_t channels_at = conv.layout == Layout::nhwc ? std::ssize(shapes.input) : 1;
  shapes.input.insert(shapes.input.begin() + channels_at, conv.c);
  shapes.output.insert(shapes.output.begin() + channels_at, conv.k);
  shapes.input_summed = channels_at;
  shapes.weights_summed = conv.transposed ? 0 : 1;
  return shapes;
}

Shapes shapes_of(const Gemm& gemm) {
  const bool mk = gemm.a == StorageA::mk;
  const bool kn = gemm.b == StorageB::kn;
  Shapes shapes{mk ? Shape{gemm.m, gemm.k} : Shape{gemm.k, gemm.m},
                kn ? Shape{gemm.k, gemm.n} : Shape{gemm.n, gemm.k},
                {gemm.m, gemm.n}};
  if (gemm.batch > 1) {
    for (Shape* shape : {&shapes.input, &shapes.weights, &shapes.output}) {
      shape->insert(shape->begin(), gemm.batch);
    }
  }
  shapes.input_summed = shapes.input.size() - (mk ? 1 : 2);
  shapes.weights_summed = shapes.weights.size() - (kn ? 2 : 1);
  return shapes;
}

void add_scales_and_zero_points(const Workload& workload, std::vector<Tensor>& tensors) {
  const auto add = [&](Role scale, Role zero_point, Element element, const Shape& shape) {
    if (workload.has_scales()) tensors.push_back({scale, Element::f32, shape});
    tensors.push_back({zero_point, element, shape});
  };
  add(Role::x_scale, Role::x_zero_point, input_element(workload.dtype), {});
  add(Role::w_scale, Role::w_zero_point, weight_element(workload.dtype),
      workload.quant == Quant::channel ? Shape{workload.out_channels()} : Shape{});
  if (!is_eight_bit(workload.out)) return;
  add(Role::y_scale, Role::y_zero_point, workload.out, {});
  if (workload.epilogue.add) add(Role::add_scale, Role::add_zero_point, workload.out, {});
}

void add_ranges(const Workload& workload, std::vector<Tensor>& tensors) {
  tensors.insert(tensors.end(), {{Role::min_weight}, {Role::max_weight}});
  if (workload.epilogue.bias) tensors.insert(tensors.end(), {{Role::min_bias}, {Role::max_bias}});
  tensors.insert(tensors.end(),
                 {{Role::min_data}, {Role::max_data}, {Role::min_output}, {Role::max_output}});
}

int64_t product(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

std::vector<Tensor> arrays_of(const custom::Definition& definition) {
  std::vector<Tensor> tensors;
  for (const custom::Argument& argument : definition.arguments) {
    if (argument.is_array()) tensors.push_back({argument.role, Element::u8, {argument.bytes()}});
  }
  return tensors;
}

}  // namespace

std::string name(Role role) {
  if (!is_argument(role)) return name<Role>(role);
  return fmt::format("{}{}", is_result(role) ? "written" : "read", position_of(role));
}

Role parse_role(std::string_view word) {
  if (word.starts_with("read") || word.starts_with("written")) {
    for (size_t role = kFirstArgument; role < kRoles; ++role) {
      if (name(static_cast<Role>(role)) == word) return static_cast<Role>(role);
    }
  }
  return parse_enum<Role>("role", word);
}

std::string tensor_name(const Workload& workload, Role role) {
  return is_argument(role) ? custom::definition_of(workload).arguments.at(position_of(role)).name
                           : name(role);
}

bool is_constant(Role role, const Workload& workload) {
  if (role == Role::weights) return workload.weights == Weights::constant;
  return role == Role::bias || (is_quantisation(role) && role < Role::min_data);
}

int64_t Tensor::elements() const { return product(shape); }

Shape Tensor::stored_shape() const {
  Shape stored = shape;
  if (element == Element::b1) stored[bit_axis] = ceil_div(stored[bit_axis], 8);
  return stored;
}

int64_t Tensor::bytes() const { return product(stored_shape()) * element_bytes(element); }

std::vector<Tensor> tensors_of(const Workload& workload) {
  if (workload.custom() != nullptr) return arrays_of(custom::definition_of(workload));
  const Shapes shapes =
      workload.conv() != nullptr ? shapes_of(*workload.conv()) : shapes_of(*workload.gemm());
  const bool minmax = workload.quant == Quant::minmax;
  std::vector<Tensor> tensors = {
      {Role::input, input_element(workload.dtype), shapes.input, shapes.input_summed},
      {Role::weights, weight_element(workload.dtype), shapes.weights, shapes.weights_summed}};
  if (workload.epilogue.bias) {
    tensors.push_back({Role::bias,
                       minmax ? Element::s8 : default_output(workload.dtype),
                       {workload.out_channels()}});
  }
  if (workload.epilogue.add) tensors.push_back({Role::residual, workload.out, shapes.output});
  tensors.push_back({Role::output, workload.out, shapes.output});
  if (workload.has_zero_points()) add_scales_and_zero_points(workload, tensors);
  if (minmax) add_ranges(workload, tensors);
  return tensors;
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
  if (element == Element::f32 || element == Element::s32) return 4;
  return is_float(element) ? 2 : 1;
}

std::string shape_text(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

}  // namespace hone
