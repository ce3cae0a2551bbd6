#include "graph/layers/products.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/layers/folded.h"
#include "graph/ops/windows.h"
#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

bool is_matmul(const Node& node) {
  return node.op == "MatMul" || node.op == "MatMulInteger" || node.op == "QLinearMatMul";
}

std::optional<DataType> data_type(const Value& input, const Value& weights) {
  for (const DataType dtype : {DataType::f32, DataType::f16, DataType::bf16, DataType::s8s8,
                               DataType::u8s8, DataType::u8u8}) {
    if (input.element() == dtype.input && weights.element() == dtype.weights) return dtype;
  }
  return std::nullopt;
}

Gemm gemm_of(const Node& node) {
  const Shape& a = node.shaped(0).shape.value();
  const Shape& b = node.shaped(1).shape.value();
  if (a.size() != 2 || b.size() != 2) reject("its inputs are not matrices");
  const size_t flip_a = node.integer("transA", 0) != 0 ? 1 : 0;
  const size_t flip_b = node.integer("transB", 0) != 0 ? 1 : 0;
  if (a[1 - flip_a] != b[flip_b])
    reject("its inputs of {} and {} do not fit", shape_text(a), shape_text(b));
  return {.m = a[flip_a],
          .n = b[1 - flip_b],
          .k = b[flip_b],
          .a = flip_a == 1 ? StorageA::km : StorageA::mk,
          .b = flip_b == 1 ? StorageB::nk : StorageB::kn};
}

// As NumPy's matmul. With one B for all, A's matrices are just more rows.
void describe_matmul(const Node& node, Draft& draft) {
  const Value& a = node.shaped(0);
  const Value& b = node.shaped(weights_place(node));
  const Value& output = node.output();
  if (!output.shape || a.rank() == 0 || b.rank() == 0 || output.elements() == 0 ||
      output.rank() < std::max(a.rank(), b.rank()) - 2 || a.elements() == 0)
    reject("its inputs of {} and {} do not fit", shape_text(a.shape.value()),
           shape_text(b.shape.value()));
  Gemm gemm{.m = a.rank() > 1 ? a.shape.value()[a.rank() - 2] : 1,
            .n = b.rank() > 1 ? b.shape.value().back() : 1,
            .k = a.shape.value().back()};
  if (gemm.n == 0 || gemm.k != b.shape.value()[std::max<int64_t>(0, b.rank() - 2)])
    reject("its inputs do not fit");
  if (b.rank() > 1) draft.channel_axis = output.rank() - 1;
  const int64_t batch = output.elements() / gemm.m / gemm.n;
  (b.elements() == gemm.k * gemm.n ? gemm.m : gemm.batch) *= batch;
  draft.workload().attributes = gemm;
  if (gemm.batch == 1) return;
  if (a.elements() < batch * gemm.m * gemm.k || (!b.data && b.elements() < batch * gemm.k * gemm.n))
    draft.layer.caveat = "the caller repeats the inputs over the batch axes that they lack";
  Shape whole(output.shape->begin(), output.shape->end() - std::min<int64_t>(a.rank(), 2));
  whole.insert(whole.end(), {gemm.k, gemm.n});
  if (b.data) draft.layer.operands[Role::weights].data = broadcast(b.data, b.shape.value(), whole);
}

// Returns false if the layer cannot hold them within rounding.
bool add_gemm_terms(const Node& node, Draft& draft) {
  const Gemm gemm = draft.workload().get<Gemm>();
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  if (alpha != 1 && draft.can_scale()) {
    if (!draft.fold([=] { return Values(gemm.n, alpha); }, nullptr)) return false;
  } else if (alpha != 1) {
    draft.layer.caveat = fmt::format("the caller multiplies A or B by {:g}", alpha);
  }
  if (node.input(2) == nullptr || beta == 0) return true;
  const Value& term = node.shaped(2);
  // A kernel takes a residual on each call, but a bias only once.
  const bool is_row = (term.rank() < 2 || term.shape.value()[0] == 1) && (term.data || gemm.m > 1);
  const Shape wanted = {is_row ? 1 : gemm.m, gemm.n};
  const Data data = broadcast(term.data, term.shape.value(), wanted);
  const Data scaled =
      term.data ? mapped(data, [beta](double value) { return value * beta; }) : nullptr;
  if (draft.is_dequantised) return draft.fold(nullptr, scaled);
  if (term.data && beta != 1 && !keeps_values(within_range(draft.stored, scaled))) return false;
  (is_row ? draft.workload().epilogue.bias : draft.workload().epilogue.add) = true;
  draft.layer.operands[is_row ? Role::bias : Role::residual] = {term.name, scaled};
  if (!term.data && (beta != 1 || term.elements() != wanted[0] * wanted[1]))
    draft.layer.caveat +=
        fmt::format("{}the caller makes C {} and multiplies it by {:g}",
                    draft.layer.caveat.empty() ? "" : "; ", shape_text(wanted), beta);
  return true;
}

// Returns false if the layer cannot hold it within rounding.
bool add_conv_bias(const Node& node, size_t place, Draft& draft) {
  if (node.input(place) == nullptr) return true;
  const Value& bias = node.shaped(place);
  if (bias.elements() != out_channels(draft.workload()))
    reject("its bias has {} values for {} channels", bias.elements(),
           out_channels(draft.workload()));
  if (draft.is_dequantised) return draft.fold(nullptr, bias.data);
  draft.workload().epilogue.bias = true;
  draft.bind(Role::bias, bias);
  return true;
}

bool add_own_terms(const Node& node, Draft& draft) {
  return node.op == "Gemm" ? add_gemm_terms(node, draft) : add_conv_bias(node, 2, draft);
}

// Null scales are for an output of s32.
void quantise(const Value* x_scale, const Value* x_zero, const Value* w_scale, const Value* w_zero,
              Draft& draft) {
  const auto is_single = [](const Value* value) {
    return value == nullptr || (value->shape && value->elements() == 1);
  };
  if (!is_single(x_scale) || !is_single(x_zero))
    reject("its input has a scale or a zero point for each row");
  const bool by_channel = !is_single(w_scale) || !is_single(w_zero);
  const int64_t count = by_channel ? out_channels(draft.workload()) : 1;
  draft.workload().quant = by_channel ? Quant::channel : Quant::tensor;
  draft.bind_parameter(Role::x_zero_point, x_zero);
  draft.bind_parameter(Role::w_zero_point, w_zero, count);
  if (x_scale == nullptr) return;
  draft.bind_parameter(Role::x_scale, x_scale);
  draft.bind_parameter(Role::w_scale, w_scale, count);
}

// Tells whether the weights' scales, if there are several, are one for each output channel.
bool scales_fit(const Node& dequantiser, const Workload& workload) {
  const Value& weights = dequantiser.shaped(0);
  if (dequantiser.shaped(1).elements() == 1) return true;
  if (dequantiser.integer("block_size", 0) != 0 ||
      dequantiser.shaped(1).elements() != out_channels(workload))
    return false;
  const auto axis =
      static_cast<int64_t>(axis_among(dequantiser.integer("axis", 1), weights.rank()));
  if (const Conv* conv = workload.as<Conv>()) return axis == (conv->transposed ? 1 : 0);
  return axis == (workload.get<Gemm>().b == StorageB::nk ? 0 : weights.rank() - 1);
}

// The 8-bit layer that gives the values of a float one between DequantizeLinear nodes, if any does.
std::optional<Draft> dequantised(const Node& node, Draft draft) {
  const Value* input = quantised_source(node.shaped(0));
  const Node* weights = node.shaped(1).producer;
  if (input == nullptr || weights == nullptr || weights->op != "DequantizeLinear" ||
      !has_constant_parameters(*weights) ||
      weights->shaped(0).elements() != tensor_of(draft.workload(), Role::weights).elements())
    return std::nullopt;
  const Node& inputs = *node.shaped(0).producer;
  const std::optional<DataType> dtype = data_type(*input, weights->shaped(0));
  const Value* bias = node.input(2);
  const bool bias_fits = bias == nullptr || (bias->data && bias->rank() <= 1);
  if (!dtype || !bias_fits || !draft.layer.caveat.empty() ||
      draft.workload().dtype != DataType::f32 || node.real("alpha", 1) != 1 ||
      !scales_fit(*weights, draft.workload()))
    return std::nullopt;

  draft.is_dequantised = true;
  draft.workload().dtype = *dtype;
  draft.input = input;
  draft.bind(Role::weights, weights->shaped(0));
  for (const Node* each : {&inputs, weights}) {
    if (each->output().only_reader() == &node) draft.nodes.push_back(each);
  }
  quantise(&inputs.shaped(1), inputs.input(2), &weights->shaped(1), weights->input(2), draft);
  const Data no_bias = [channels = out_channels(draft.workload())] { return Values(channels); };
  if (!keeps_values(multipliers(inputs.shaped(1).data, weights->shaped(1).data, nullptr)) ||
      !keeps_values(draft.in_steps(no_bias)) || !add_own_terms(node, draft))
    return std::nullopt;
  return draft;
}

// A kernel takes its bias, scales and zero points once, so an export cannot follow one that
// changes.
void mark_if_unexported(const Node& node, ModelLayer& layer) {
  for (const auto& [role, operand] : layer.operands) {
    if (operand.data || !is_constant(role, layer.workload)) continue;
    layer.unexported = {node.name, node.op,
                        fmt::format("its {} '{}' changes with each call, but a kernel takes that "
                                    "once, when the weights are packed",
                                    name(role), printable(operand.value))};
    return;
  }
}

}  // namespace

bool is_product(const Node& node) {
  return is_convolution(node) || is_matmul(node) || node.op == "Gemm";
}

bool has_constant_parameters(const Node& node) {
  return node.shaped(1).data && (node.input(2) == nullptr || node.input(2)->data);
}

const Value* quantised_source(const Value& value) {
  const Node* node = value.producer;
  if (node == nullptr || node->op != "DequantizeLinear" || node->shaped(1).elements() != 1 ||
      !has_constant_parameters(*node))
    return nullptr;
  return is_eight_bit(node->shaped(0).element().value_or(Element::f32)) ? &node->shaped(0)
                                                                        : nullptr;
}

Draft draft_of(const Node& node, std::optional<DataType> given_dtype, bool may_overflow) {
  const Value& weights = node.shaped(weights_place(node));
  Draft draft{.layer = {.name = node.name},
              .core = &node,
              .nodes = {&node},
              .input = &node.shaped(0),
              .output = &node.output(),
              .may_overflow = may_overflow};
  Workload& workload = draft.workload();
  draft.bind(Role::weights, weights);
  if (is_matmul(node)) {
    describe_matmul(node, draft);
  } else {
    if (is_convolution(node))
      workload.attributes = convolution_of(node);
    else
      workload.attributes = gemm_of(node);
    draft.channel_axis = 1;
  }
  const std::optional<DataType> dtype = data_type(*draft.input, weights);
  const bool takes_integers = node.op.ends_with("Integer") || node.op.starts_with("QLinear");
  if (!dtype || takes_integers == is_float(dtype->input)) {
    const auto type_of = [](const Value& value) {
      return value.element() ? name(value.element().value()) : type_text(value.type);
    };
    reject("Hone has no kernels for an input of {} with weights of {}", type_of(*draft.input),
           type_of(weights));
  }
  workload.dtype = *dtype;
  workload.out = default_output(*dtype);
  const bool converts = given_dtype && is_float(given_dtype->input);
  if (!takes_integers) draft.stored = (converts ? given_dtype : dtype)->input;
  workload.weights = weights.data ? Weights::constant : Weights::dynamic;
  validate(workload);
  if (!draft.output->shape ||
      draft.output->elements() != tensor_of(workload, Role::output).elements() ||
      draft.channel_axis >= draft.output->shape->size())
    reject("its output's shape is not that of its inputs' product");

  if (node.op.ends_with("Integer")) {
    if (node.input(2) != nullptr || node.input(3) != nullptr)
      quantise(nullptr, node.input(2), nullptr, node.input(3), draft);
  } else if (takes_integers) {
    workload.out = node.shaped(7).element().value_or(Element::b1);
    quantise(&node.shaped(1), node.input(2), &node.shaped(4), node.input(5), draft);
    draft.bind_parameter(Role::y_scale, &node.shaped(6));
    draft.bind_parameter(Role::y_zero_point, node.input(7));
    add_conv_bias(node, 8, draft);
  } else if (std::optional<Draft> integers = dequantised(node, draft)) {
    return *std::move(integers);
  } else if (!add_own_terms(node, draft)) {
    reject("with its alpha and beta folded in, its constants do not fit {}", name(draft.stored));
  }
  mark_if_unexported(node, draft.layer);
  return draft;
}

}  // namespace hone::graph
