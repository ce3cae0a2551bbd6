#include "client/import/onnx/constants.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "client/import/onnx/elementwise.h"
#include "client/import/onnx/stored_tensor.h"

namespace hone::graph {
namespace {

using onnx::TensorProto;

// Large constants are computed by recursion, and anew for each reader.
constexpr int64_t kMostSteps = 64;

double element_at(const Values& values, int64_t index) {
  if (index < 0 || index >= std::ssize(values)) reject("an index is out of range");
  return values[index];
}

// Walks `shape`, where a step along each axis moves so far in `values`.
Values strided(const Values& values, const Shape& shape, const Shape& steps, int64_t start = 0) {
  if (steps.size() != shape.size()) reject("its axes do not match");
  Values result(product(shape));
  Shape place(shape.size());
  for (double& value : result) {
    value = element_at(values, start);
    for (size_t axis = shape.size(); axis-- > 0;) {
      start += steps[axis];
      if (++place[axis] < shape[axis]) break;
      start -= steps[axis] * std::exchange(place[axis], 0);
    }
  }
  return result;
}

Shape steps_of(const Shape& shape) {
  Shape steps;
  for (size_t axis = 1; axis <= shape.size(); ++axis) steps.push_back(product(shape, axis));
  return steps;
}

Values spread(const Node& node, size_t input) {
  return broadcast(node.shaped(input).data, node.shaped(input).shape.value(),
                   node.output().shape.value())();
}

// An integer that is too large for its type keeps its low bits.
template <class Integer>
double wrapped(double number) {
  return static_cast<Integer>(to_integer(number));
}

double as_type(const Value& value, double number) {
  switch (value.type) {
    case TensorProto::FLOAT: return nearest_in(Element::f32, number);
    case TensorProto::FLOAT16: return nearest_in(Element::f16, number);
    case TensorProto::BFLOAT16: return nearest_in(Element::bf16, number);
    case TensorProto::DOUBLE: return number;
    case TensorProto::BOOL: return number != 0 ? 1 : 0;
    case TensorProto::INT8: return wrapped<int8_t>(number);
    case TensorProto::UINT8: return wrapped<uint8_t>(number);
    case TensorProto::INT16: return wrapped<int16_t>(number);
    case TensorProto::UINT16: return wrapped<uint16_t>(number);
    case TensorProto::INT32: return wrapped<int32_t>(number);
    case TensorProto::UINT32: return wrapped<uint32_t>(number);
    case TensorProto::INT64:
    case TensorProto::UINT64: return std::trunc(number);
    default: reject("Hone does not compute values of ONNX's type number {}", value.type);
  }
}

Values by_element(const Node& node) {
  const Elementwise function = elementwise(node);
  std::vector<Values> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] != nullptr) inputs[i] = spread(node, i);
  }
  Values result(node.output().elements());
  Values elements(inputs.size());
  for (size_t at = 0; at < result.size(); ++at) {
    for (size_t i = 0; i < inputs.size(); ++i)
      elements[i] = inputs[i].empty() ? NAN : inputs[i][at];
    result[at] = as_type(node.output(), function(elements));
  }
  return result;
}

Values transposed(const Node& node) {
  const Value& input = node.shaped(0);
  const Shape own = steps_of(input.shape.value());
  Shape steps(own.rbegin(), own.rend());
  if (const std::optional<Shape> order = node.integers("perm")) {
    steps.clear();
    for (const int64_t axis : *order) steps.push_back(own[axis_among(axis, input.rank())]);
  }
  return strided(input.data(), node.output().shape.value(), steps);
}

Values sliced(const Node& node) {
  const Value& input = node.shaped(0);
  const Shape starts = node.integers("starts", 1).value_or(Shape{});
  Shape axes(starts.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = node.integers("axes", 3).value_or(axes);
  const Shape strides = node.integers("steps", 4).value_or(Shape(starts.size(), 1));
  if (axes.size() != starts.size() || strides.size() != starts.size())
    reject("its axes do not match");
  const Shape own = steps_of(input.shape.value());
  Shape steps = own;
  int64_t start = 0;
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t axis = axis_among(axes[i], input.rank());
    const int64_t size = input.shape.value()[axis];
    start += own[axis] *
             std::max<int64_t>(0, std::min(starts[i] < 0 ? starts[i] + size : starts[i], size - 1));
    steps[axis] = own[axis] * std::clamp(strides[i], -size, size);
  }
  return strided(input.data(), node.output().shape.value(), steps, start);
}

Values gathered(const Node& node) {
  const Value& input = node.shaped(0);
  const size_t axis = axis_among(node.integer("axis", 0), input.rank());
  const int64_t size = input.shape.value()[axis];
  const int64_t inner = product(input.shape.value(), axis + 1);
  const Values values = input.data();
  const Values indices = node.shaped(1).data();
  Values result;
  for (int64_t block = 0; block < std::ssize(values); block += size * inner) {
    for (const double index : indices) {
      const auto first = values.begin() + block +
                         inner * static_cast<int64_t>(axis_among(to_integer(index), size));
      result.insert(result.end(), first, first + inner);
    }
  }
  return result;
}

Values concatenated(const Node& node) {
  const size_t axis = axis_among(node.integer("axis", 0), node.output().rank());
  const int64_t row = product(node.output().shape.value(), axis);
  Values result(node.output().elements());
  int64_t start = 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Values part = node.shaped(i).data();
    if (part.empty()) continue;
    const int64_t rows = std::ssize(result) / std::max<int64_t>(row, 1);
    const int64_t width = rows > 0 ? std::ssize(part) / rows : 0;
    if (width == 0 || width * rows != std::ssize(part) || start + width > row)
      reject("its parts do not fit");
    for (int64_t at = 0; at < std::ssize(part); ++at)
      result[at / width * row + start + at % width] = part[at];
    start += width;
  }
  return result;
}

// A scale or a zero point, for each element.
Values along_axis(const Node& node, size_t index) {
  const Shape& shape = node.output().shape.value();
  if (node.input(index) == nullptr) return Values(product(shape));
  const Value& given = node.shaped(index);
  Shape own;
  if (given.elements() != 1) {
    own.assign(shape.size(), 1);
    own[axis_among(node.integer("axis", 1), std::ssize(shape))] = given.elements();
  }
  return broadcast(given.data, own, shape)();
}

Values rescaled(const Node& node) {
  const Value& output = node.output();
  const std::optional<Element> element = output.element();
  if (!element) reject("Hone does not read ONNX's type number {}", output.type);
  if (node.integer("block_size", 0) != 0) reject("Hone does not compute scales by block");
  Values values = spread(node, 0);
  const Values scales = along_axis(node, 1);
  const Values zeros = along_axis(node, 2);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = nearest_in(
        *element, node.op == "QuantizeLinear"
                      ? std::nearbyint(nearest_in(Element::f32, values[i] / scales[i])) + zeros[i]
                      : (values[i] - zeros[i]) * scales[i]);
  }
  return values;
}

Values filled(const Node& node) {
  Value fill;
  if (const onnx::AttributeProto* given = node.attribute("value")) hold(given->t(), {}, fill);
  return Values(node.output().elements(), fill.scalar().value_or(0));  // NOLINT(*-braced-init-list)
}

Values counted(const Node& node) {
  Values values(node.output().elements());
  const double first = element_at(node.shaped(0).data(), 0);
  const double step = element_at(node.shaped(2).data(), 0);
  for (size_t i = 0; i < values.size(); ++i) values[i] = first + static_cast<double>(i) * step;
  return values;
}

Values multiplied(const Node& node) {
  const Values values = node.shaped(0).data();
  return {std::accumulate(values.begin(), values.end(), 1.0, std::multiplies())};
}

Values sizes(const Node& node) {
  const Value& input = node.shaped(0);
  if (node.op == "Size") return {static_cast<double>(input.elements())};
  const int64_t start = node.integer("start", 0);
  const Shape& shape = input.shape.value();
  return strided({shape.begin(), shape.end()}, node.output().shape.value(), {1},
                 std::clamp<int64_t>(start < 0 ? start + input.rank() : start, 0, input.rank()));
}

Values computed(const Node& node) {
  static const std::set<std::string> reshapes = {"Dropout", "Flatten", "Identity",
                                                 "Reshape", "Squeeze", "Unsqueeze"};
  static const std::map<std::string, Values (*)(const Node&)> rules = {
      {"Concat", concatenated},
      {"ConstantOfShape", filled},
      {"DequantizeLinear", rescaled},
      {"Expand", [](const Node& each) { return spread(each, 0); }},
      {"Gather", gathered},
      {"QuantizeLinear", rescaled},
      {"Range", counted},
      {"ReduceProd", multiplied},
      {"Shape", sizes},
      {"Size", sizes},
      {"Slice", sliced},
      {"Transpose", transposed}};
  if (reshapes.contains(node.op)) return node.shaped(0).data();
  if (rules.contains(node.op)) return rules.at(node.op)(node);
  if (!elementwise(node))
    reject("Hone does not compute the {} node that makes it", printable(node.op));
  return by_element(node);
}

}  // namespace

void read_constant(const Node& node, const Path& folder) {
  Value& value = *node.outputs[0];
  if (const onnx::AttributeProto* tensor = node.attribute("value"))
    return hold(tensor->t(), folder, value);
  if (node.proto->attribute_size() != 1) return;
  const onnx::AttributeProto& given = node.proto->attribute(0);
  Values values(given.floats().begin(), given.floats().end());
  values.insert(values.end(), given.ints().begin(), given.ints().end());
  value.shape = Shape{std::ssize(values)};
  if (given.name() == "value_int" || given.name() == "value_float") {
    value.shape = Shape{};
    values = {given.name() == "value_int" ? static_cast<double>(given.i()) : given.f()};
  } else if (given.name() != "value_ints" && given.name() != "value_floats") {
    value.shape.reset();
    return;
  }
  value.type = given.name().starts_with("value_int") ? TensorProto::INT64 : TensorProto::FLOAT;
  make_constant(value, [values] { return values; });
}

void fold_constants(const Node& node) {
  const bool reads_shape = node.op == "Shape" || node.op == "Size";
  if (node.input(0) == nullptr || node.op.starts_with("Random")) return;
  int64_t steps = 1;
  for (const Value* input : node.inputs) {
    if (input == nullptr || reads_shape) continue;
    if (!input->data) return;
    steps = std::min(steps + (input->numbers ? 0 : input->steps), kMostSteps + 1);
  }
  for (Value* output : node.outputs) {
    if (output == nullptr || !output->shape) continue;
    output->steps = steps;
    const bool is_first = output == node.outputs[0];
    make_constant(*output, [&node, steps, is_first] {
      if (steps > kMostSteps) reject("over {} nodes go into it", kMostSteps);
      if (!is_first) reject("Hone computes only the first output of a {} node", printable(node.op));
      return computed(node);
    });
  }
}

Data mapped(Data data, std::function<double(double)> function) {
  return [data = std::move(data), function = std::move(function)] {
    Values values = data();
    std::ranges::transform(values, values.begin(), function);
    return values;
  };
}

Data broadcast(const Data& data, const Shape& shape, const Shape& wanted) {
  if (shape.size() > wanted.size())
    reject("the shape {} does not fit {}", shape_text(shape), shape_text(wanted));
  const size_t added = wanted.size() - shape.size();
  Shape steps(wanted.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (shape[axis] != wanted[added + axis])
      reject("the shape {} does not fit {}", shape_text(shape), shape_text(wanted));
    steps[added + axis] = product(shape, axis + 1);
  }
  if (product(shape) == product(wanted)) return data;
  return [=] { return strided(data(), wanted, steps); };
}

}  // namespace hone::graph
