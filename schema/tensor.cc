#include "schema/tensor.h"

#include <fmt/format.h>

namespace hone {
namespace {

struct Shapes {
  Shape input;
  Shape weights;
  int64_t bias = 0;
  Shape output;
};

Shapes shapes_of(const Conv& conv) {
  Shapes shapes{{conv.n}, {conv.k, conv.c / conv.groups}, conv.k, {conv.n}};
  if (conv.transposed) shapes.weights = {conv.c, conv.k / conv.groups};
  for (const Axis& axis : conv.axes) {
    shapes.input.push_back(axis.in);
    shapes.weights.push_back(axis.filter);
    shapes.output.push_back(conv.out(axis));
  }
  const bool last = conv.layout == Layout::nhwc;
  shapes.input.insert(last ? shapes.input.end() : shapes.input.begin() + 1, conv.c);
  shapes.output.insert(last ? shapes.output.end() : shapes.output.begin() + 1, conv.k);
  return shapes;
}

Shapes shapes_of(const Gemm& gemm) {
  Shapes shapes{gemm.a == StorageA::mk ? Shape{gemm.m, gemm.k} : Shape{gemm.k, gemm.m},
                gemm.b == StorageB::kn ? Shape{gemm.k, gemm.n} : Shape{gemm.n, gemm.k},
                gemm.n,
                {gemm.m, gemm.n}};
  if (gemm.batch > 1) {
    for (Shape* shape : {&shapes.input, &shapes.weights, &shapes.output}) {
      shape->insert(shape->begin(), gemm.batch);
    }
  }
  return shapes;
}

}  // namespace

int64_t Tensor::elements() const {
  int64_t product = 1;
  for (const int64_t size : shape) product *= size;
  return product;
}

int64_t Tensor::bytes() const { return elements() * element_bytes(element); }

std::vector<Tensor> tensors_of(const Workload& workload) {
  const Shapes shapes = std::visit([](const auto& op) { return shapes_of(op); }, workload.shape);
  const Element input = input_element(workload.dtype);
  std::vector<Tensor> tensors = {{Role::input, input, shapes.input},
                                 {Role::weights, weight_element(workload.dtype), shapes.weights}};
  if (workload.epilogue.bias) {
    tensors.push_back({Role::bias, default_output(workload.dtype), {shapes.bias}});
  }
  if (workload.epilogue.add) tensors.push_back({Role::residual, workload.out, shapes.output});
  tensors.push_back({Role::output, workload.out, shapes.output});
  return tensors;
}

int64_t element_bytes(Element element) {
  if (element == Element::f32 || element == Element::s32) return 4;
  return is_float(element) ? 2 : 1;
}

std::string shape_text(const Shape& shape) { return fmt::format("{}", fmt::join(shape, "x")); }

}  // namespace hone
