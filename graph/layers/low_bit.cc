#include "graph/layers/low_bit.h"

#include <algorithm>

#include "graph/layers/products.h"
#include "graph/ops/blocks.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

bool is_signed(Type type) { return type == Type::s8 || type == Type::s4; }

const Node* producer_if(const Value* value, const char* op) {
  return value != nullptr && value->producer != nullptr && value->producer->op == op
             ? value->producer
             : nullptr;
}

// This says where a constant of [k, n] or [n, k], or of its blocks, has each of its numbers.
struct Placing {
  int64_t columns;
  bool is_nk;

  int64_t of(int64_t column, int64_t step, int64_t steps) const {
    return is_nk ? column * steps + step : step * columns + column;
  }
};

// Signed weights and their zero points are both moved up by the middle of their range.
BlockProduct with_constants(BlockGemm gemm, const Value& weights, const Value& scales,
                            const Value* zeros, bool is_nk) {
  const Placing placing{gemm.n, is_nk};
  const double shift = is_signed(weights.type) ? 1 << (gemm.bits - 1) : 0;
  const auto by_column = [=](const Value* list, double term) -> Data {
    return [=] {
      const Values given = list != nullptr ? list->data() : Values{0};
      Values values(gemm.n * gemm.blocks());
      for (int64_t at = 0; at < std::ssize(values); ++at)
        values[at] = given[given.size() == 1 ? 0
                                             : placing.of(at / gemm.blocks(), at % gemm.blocks(),
                                                          gemm.blocks())] +
                     term;
      return values;
    };
  };
  const bool are_zero =
      zeros == nullptr ||
      (zeros->numbers && std::ranges::count(*zeros->numbers, 0) == zeros->elements());
  if (shift == 0 || !are_zero) gemm.zero_point = ZeroPoint::u8;
  BlockProduct product{gemm, {{Role::w_scale, by_column(&scales, 0)}}};
  if (gemm.zero_point == ZeroPoint::u8)
    product.constants[Role::w_zero_point] = by_column(zeros, shift);
  product.constants[Role::weights] = [=, &weights] {
    const Values given = weights.data();
    return packed_weights(gemm, [&](int64_t column, int64_t step) {
      return given[placing.of(column, step, gemm.k)] + shift;
    });
  };
  return product;
}

// The result is empty if the workload is not valid.
std::optional<Draft> draft_for(const Node& node, const Value& input,
                               const BlockProduct& product) try {
  validate({product.gemm});
  Draft draft{.layer = {.workload = {product.gemm}, .name = node.name},
              .core = &node,
              .nodes = {&node},
              .input = &input,
              .output = &node.output(),
              .channel_axis = node.output().rank() - 1};
  for (const auto& [role, data] : product.constants) draft.layer.operands[role] = {"", data};
  return draft;
} catch (const Error&) {
  return std::nullopt;
}

bool are_low_bit_constants(const Value& weights) {
  return weights.data && weights.rank() == 2 && weights.elements() > 0 &&
         (is_nibble(weights.type) || weights.type == Type::s8 || weights.type == Type::u8);
}

std::optional<Draft> dequantised_in_blocks(const Node& node) {
  const Node* source = producer_if(node.input(1), "DequantizeLinear");
  const Value& input = node.shaped(0);
  if (source == nullptr || !has_constant_parameters(*source) ||
      !are_low_bit_constants(source->shaped(0)) || input.type != Type::f32 ||
      node.shaped(1).type != Type::f32 || node.integer("transA", 0) != 0 ||
      node.real("alpha", 1) != 1)
    return std::nullopt;
  const Value& weights = source->shaped(0);
  const bool is_nk = node.integer("transB", 0) != 0;
  const size_t along = is_nk ? 1 : 0;
  const BlockGemm gemm{.m = input.elements() / weights.shape.value()[along],
                       .n = weights.shape.value()[1 - along],
                       .k = weights.shape.value()[along],
                       .bits = is_nibble(weights.type) ? 4 : 8,
                       .block = source->integer("block_size", 0)};
  const Value* bias = node.real("beta", 1) != 0 ? node.input(2) : nullptr;
  if (gemm.block < 1 || axis_among(source->integer("axis", 1), 2) != along ||
      source->shaped(1).elements() != gemm.n * gemm.blocks() ||
      (source->input(2) != nullptr && source->shaped(2).shape != source->shaped(1).shape) ||
      (bias != nullptr &&
       (!bias->data || bias->shape != Shape{gemm.n} || node.real("beta", 1) != 1)))
    return std::nullopt;
  std::optional<Draft> draft = draft_for(
      node, input, with_constants(gemm, weights, source->shaped(1), source->input(2), is_nk));
  return draft && (bias == nullptr || draft->fold(nullptr, bias->data)) ? draft : std::nullopt;
}

// Gives the input of a node of two that is not `own`, or null.
const Value* beside(const Node* node, const Value* own) {
  if (node == nullptr || node->op != "Mul" || node->inputs.size() != 2) return nullptr;
  return node->inputs[0] == own   ? node->inputs[1]
         : node->inputs[1] == own ? node->inputs[0]
                                  : nullptr;
}

std::optional<Draft> dynamically_quantised(const Node& node) {
  const Node* rounding = producer_if(node.input(0), "DynamicQuantizeLinear");
  const Node* cast = node.output().only_reader();
  const Value& weights = node.shaped(1);
  if (rounding == nullptr || rounding->outputs.size() != 3 ||
      node.input(0) != rounding->outputs[0] || node.input(2) == nullptr ||
      node.input(2) != rounding->outputs[2] || rounding->shaped(0).type != Type::f32 ||
      cast == nullptr || cast->op != "Cast" || cast->output().type != Type::f32 ||
      !are_low_bit_constants(weights) || is_nibble(weights.type))
    return std::nullopt;
  const Node* scaling = cast->output().only_reader();
  const Node* both = producer_if(beside(scaling, &cast->output()), "Mul");
  const Value* scales = beside(both, rounding->outputs[1]);
  const Shape& shape = weights.shape.value();
  const auto is_by_column = [&](const Value* list) {
    return list != nullptr && list->data &&
           (list->elements() == 1 || list->shape == Shape{shape[1]});
  };
  if (!is_by_column(scales) || (node.input(3) != nullptr && !is_by_column(node.input(3))) ||
      scaling->output().shape != node.output().shape)
    return std::nullopt;
  const BlockGemm gemm{.m = node.shaped(0).elements() / shape[0],
                       .n = shape[1],
                       .k = shape[0],
                       .bits = 8,
                       .block = shape[0],
                       .rounding = Rounding::tensor};
  std::optional<Draft> draft = draft_for(
      node, rounding->shaped(0), with_constants(gemm, weights, *scales, node.input(3), false));
  if (!draft) return draft;
  draft->nodes.insert(draft->nodes.end(), {rounding, both, cast});
  draft->append(*scaling);
  return draft;
}

}  // namespace

std::optional<Draft> low_bit_draft(const Node& node) {
  if (node.op == "hone.MatMulNBits") return draft_for(node, node.shaped(0), low_bit_product(node));
  if (!node.output().shape || node.output().rank() == 0) return std::nullopt;
  if (node.op == "MatMulInteger") return dynamically_quantised(node);
  return node.op == "MatMul" || node.op == "Gemm" ? dequantised_in_blocks(node) : std::nullopt;
}

}  // namespace hone::graph
