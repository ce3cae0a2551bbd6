#include "schema/ops/product/operator.h"

#include <algorithm>
#include <cmath>

#include "schema/workload_rules.h"

namespace hone {
namespace {

// Rounding errors add up like a random walk, so the bound grows with the root of the length. The
// factor leaves room for Winograd's transforms, which magnify them.
constexpr double kRoundingsPerElement = 128;
// A sum of integers is exact, which leaves only the epilogue.
constexpr double kRoundingsInEpilogue = 16;

void check_types(const Workload& workload, bool takes_ranges) {
  const bool eight_bit = is_eight_bit(workload.dtype.input);
  const std::string dtype = name(workload.dtype);
  if (workload.quant != Quant::none && !eight_bit) {
    reject("quant={} is for 8-bit types, not dtype={}", name(workload.quant), dtype);
  }
  if (workload.quant == Quant::minmax &&
      (!takes_ranges || workload.dtype != DataType::s8s8 || workload.out != Element::s32)) {
    reject("quant=minmax is for gemm with dtype=s8s8 and out=s32");
  }
  if (workload.quant == Quant::minmax && workload.has_ranges())
    reject("quant=minmax takes fixed sizes");
  if (workload.bits != Bits::count_xor && workload.dtype != DataType::b1) {
    reject("bits={} is for dtype=b1, not dtype={}", name(workload.bits), dtype);
  }
  const Element out = workload.out;
  if (out != default_output(workload.dtype) && out != Element::f32 &&
      !(is_eight_bit(out) && eight_bit)) {
    reject("out={} does not go with dtype={}", name(out), dtype);
  }
  if (workload.quant == Quant::minmax && workload.epilogue.add)
    reject("quant=minmax has no range for the residual of epilogue=add");
  if (out == Element::s32 && workload.quant != Quant::none &&
      workload.epilogue.activation == Activation::relu6) {
    reject("epilogue=relu6 needs a scale to know where 6 is, and out=s32 has none");
  }
  if (out == Element::s32 && !workload.epilogue.keeps_integers()) {
    reject("epilogue={} gives fractions, which out=s32 cannot hold; use out=f32",
           name(workload.epilogue.activation));
  }
}

void add_scales_and_zero_points(const Workload& workload, std::vector<Tensor>& tensors) {
  const auto add = [&](Role scale, Role zero_point, Element element, const Shape& shape) {
    if (workload.has_scales()) tensors.push_back({scale, Element::f32, shape, Use::constant});
    tensors.push_back({zero_point, element, shape, Use::constant});
  };
  add(Role::x_scale, Role::x_zero_point, workload.dtype.input, {});
  add(Role::w_scale, Role::w_zero_point, workload.dtype.weights,
      workload.quant == Quant::channel ? Shape{out_channels(workload)} : Shape{});
  if (!is_eight_bit(workload.out)) return;
  add(Role::y_scale, Role::y_zero_point, workload.out, {});
  if (workload.epilogue.add) add(Role::add_scale, Role::add_zero_point, workload.out, {});
}

void add_ranges(const Workload& workload, std::vector<Tensor>& tensors) {
  const auto add = [&](Role least, Role most, Use use) {
    tensors.insert(tensors.end(), {{.role = least, .use = use}, {.role = most, .use = use}});
  };
  add(Role::min_weight, Role::max_weight, Use::constant);
  if (workload.epilogue.bias) add(Role::min_bias, Role::max_bias, Use::constant);
  add(Role::min_data, Role::max_data, Use::input);
  add(Role::min_output, Role::max_output, Use::output);
}

}  // namespace

Epilogue parse_epilogue(const std::string& text) {
  Epilogue epilogue;
  const std::vector<std::string> steps = split(text, '+');
  size_t next = 0;
  const auto take = [&](std::string_view step) {
    const bool found = next < steps.size() && steps[next] == step;
    if (found) ++next;
    return found;
  };
  epilogue.bias = take("bias");
  epilogue.add = take("add");
  const auto activations = names_of(Activation{});
  for (size_t i = 0; i < activations.size(); ++i) {
    if (!take(activations[i])) continue;
    epilogue.activation = static_cast<Activation>(i);
    break;
  }
  if (next < steps.size()) {
    reject("epilogue={} cannot have '{}' there: it takes bias, add and one of {}, in this order",
           printable(text), printable(steps[next]),
           join({activations.begin() + 1, activations.end()}, ", "));
  }
  return epilogue;
}

std::string epilogue_text(const Epilogue& epilogue) {
  std::vector<std::string> steps;
  if (epilogue.bias) steps.emplace_back("bias");
  if (epilogue.add) steps.emplace_back("add");
  if (epilogue.activation != Activation::none) steps.push_back(name(epilogue.activation));
  return join(steps, "+");
}

std::vector<std::string_view> ProductOperator::keys() const {
  std::vector<std::string_view> all = own_keys();
  all.insert(all.end(), {"weights", "dtype", "out", "quant", "bits", "epilogue"});
  return all;
}

Workload ProductOperator::parse(const Fields& fields) const {
  Workload workload{parse_attributes(fields)};
  workload.weights = fields.word<Weights>("weights");
  workload.dtype = parse_dtype("dtype", fields.text("dtype", "f32"));
  workload.out = fields.word("out", default_output(workload.dtype));
  if (fields.text("quant", "").starts_with("dynamic"))
    reject("quant={} is for a gemm with dtype=f32i4 or f32i8", printable(fields.text("quant")));
  workload.quant = fields.word<Quant>("quant");
  workload.bits = fields.word<Bits>("bits");
  workload.epilogue = parse_epilogue(fields.text("epilogue", "none"));
  if (fields.has("bits") && workload.dtype != DataType::b1) {
    reject("bits={} is for dtype=b1, not dtype={}", name(workload.bits), name(workload.dtype));
  }
  return workload;
}

std::string ProductOperator::text(const Workload& workload) const {
  std::string text = attributes_text(workload);
  add_field(text, "weights", workload.weights);
  add_field(text, "dtype", name(workload.dtype), "f32");
  add_field(text, "out", workload.out, default_output(workload.dtype));
  add_field(text, "quant", workload.quant);
  add_field(text, "bits", workload.bits);
  add_field(text, "epilogue", epilogue_text(workload.epilogue));
  return text;
}

void ProductOperator::validate(const Workload& workload) const {
  validate_attributes(workload);
  check_types(workload, takes_ranges());
  check_memory_and_work(workload, [&] { return rough_steps(workload); });
}

std::vector<Tensor> ProductOperator::operands(const Workload& workload) const {
  auto [input, weights, output] = factors_and_output(workload);
  const bool minmax = workload.quant == Quant::minmax;
  weights.use = workload.weights == Weights::constant ? Use::constant : Use::input;
  std::vector<Tensor> tensors = {input, weights};
  if (workload.epilogue.bias) {
    tensors.push_back({Role::bias,
                       minmax ? Element::s8 : default_output(workload.dtype),
                       {out_channels(workload)},
                       Use::constant});
  }
  if (workload.epilogue.add) {
    tensors.push_back({Role::residual, output.element, output.shape, Use::input, output.layout, 0,
                       output.strides});
  }
  if (scales_input(workload))
    tensors.push_back({Role::factors, Element::f32, {input.shape[0], reduction_length(workload)}});
  tensors.push_back(output);
  if (workload.has_zero_points()) add_scales_and_zero_points(workload, tensors);
  if (minmax) add_ranges(workload, tensors);
  return tensors;
}

double ProductOperator::distance(const Workload& a, const Workload& b) const {
  return attributes_distance(a, b) + unless(a.weights == b.weights, kDeepDifference) +
         unless(a.out == b.out && a.quant == b.quant && a.bits == b.bits, 1) +
         unless(a.epilogue == b.epilogue, kSlightDifference);
}

double ProductOperator::allowed_roundings(const Workload& workload) const {
  const double length = std::max(16.0, static_cast<double>(reduction_length(workload)));
  return is_float(workload.dtype.input) ? kRoundingsPerElement * std::sqrt(length)
                                        : kRoundingsInEpilogue;
}

const ProductOperator& product_of(const Workload& workload) {
  const ProductOperator* product = workload.op().product();
  if (product == nullptr) fail("{} is no sum of products", workload.op().words().front());
  return *product;
}

int64_t reduction_length(const Workload& workload) {
  return product_of(workload).reduction_length(workload);
}

}  // namespace hone
