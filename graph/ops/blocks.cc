#include "graph/ops/blocks.h"

#include "graph/ops/rules.h"
#include "schema/workload_rules.h"

namespace hone::graph {
namespace {

// ONNX Runtime may round the inputs to int8 at this accuracy_level.
constexpr int64_t kLevelOfBytes = 4;

// Each row of so many fields is padded to whole bytes.
double field_in(const Values& bytes, int64_t bits, int64_t fields, int64_t row, int64_t place) {
  const auto byte = static_cast<int>(bytes[row * ceil_div(fields * bits, 8) + place * bits / 8]);
  return byte >> (place * bits % 8) & ((1 << bits) - 1);
}

void take_zero_points(const Node& node, int64_t bits, BlockProduct& product) {
  BlockGemm& gemm = product.gemm;
  const int64_t count = gemm.n * gemm.blocks();
  const Value* zeros = node.input(3);
  if (zeros == nullptr && bits == gemm.bits) return;
  const bool is_packed = zeros == nullptr || zeros->type == Type::u8;
  if (zeros != nullptr &&
      zeros->elements() != (is_packed ? gemm.n * ceil_div(gemm.blocks() * bits, 8) : count))
    reject("its zero points of {} do not fit its weights", shape_text(zeros->shape.value()));
  gemm.zero_point = is_packed ? ZeroPoint::u8 : ZeroPoint::f32;
  product.constants[Role::w_zero_point] = [=, blocks = gemm.blocks()] {
    if (!is_packed) return zeros->data();
    Values values(count, 1 << (bits - 1));
    const Values bytes = zeros != nullptr ? zeros->data() : Values();
    for (int64_t at = 0; zeros != nullptr && at < count; ++at)
      values[at] = field_in(bytes, bits, blocks, at / blocks, at % blocks);
    return values;
  };
}

Term low_bit_kernel(const Site& site) {
  Shape shape = site[0]->shape;
  shape.at(shape.size() - 1) = site.node.integer("N", 0);
  try {
    const auto [gemm, constants] = low_bit_product(site.node);
    std::map<Role, Term> operands = {{Role::input, site[0]}};
    for (const Tensor& tensor : tensors_of({gemm})) {
      if (tensor.use == Use::constant)
        operands[tensor.role] =
            site.terms.constant(type_of(tensor.element), tensor.shape, constants.at(tensor.role));
    }
    return kernel({gemm}, operands, shape);
  } catch (const Error& error) {
    return site.terms.opaque(site[0]->type, shape, error.what());
  }
}

}  // namespace

Values packed_weights(const BlockGemm& gemm,
                      const std::function<double(int64_t, int64_t)>& weight) {
  const int64_t bytes = gemm.blocks() * gemm.block_bytes();
  Values values(gemm.n * bytes);
  for (int64_t column = 0; column < gemm.n; ++column) {
    for (int64_t step = 0; step < gemm.k; ++step)
      values[column * bytes + step * gemm.bits / 8] +=
          weight(column, step) * (1 << (step * gemm.bits % 8));
  }
  return values;
}

// Weights of 2 bits are widened to 4.
BlockProduct low_bit_product(const Node& node) {
  const Value& input = node.shaped(0);
  const Value& weights = node.shaped(1);
  const Value& scales = node.shaped(2);
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) reject("its bits are {}, and not 2, 4 or 8", bits);
  if (node.integer("weight_prepacked", 0) != 0) reject("its weights are packed for a GPU");
  if (!weights.data || !scales.data || (node.input(3) != nullptr && !node.shaped(3).data))
    reject("its weights, scales and zero points are not all constants");
  const int64_t depth = node.integer("K", 0);
  if (input.type != Type::f32 || input.rank() == 0 || depth < 1 ||
      input.shape.value().back() != depth)
    reject("its input of {} does not fit K={}", shape_text(input.shape.value()), depth);
  BlockProduct product{
      {.m = input.elements() / depth,
       .n = node.integer("N", 0),
       .k = depth,
       .bits = std::max<int64_t>(bits, 4),
       .block = node.integer("block_size", 0),
       .rounding =
           node.integer("accuracy_level", 0) == kLevelOfBytes ? Rounding::blocks : Rounding::none,
       .scales = scales.type == Type::f16 ? Element::f16 : Element::f32},
      {{Role::weights, weights.data}, {Role::w_scale, scales.data}}};
  const BlockGemm gemm = product.gemm;
  validate({gemm});
  if (weights.type != Type::u8 ||
      weights.elements() != gemm.n * gemm.blocks() * gemm.block * bits / 8 ||
      scales.elements() != gemm.n * gemm.blocks())
    reject("its weights of {} and scales of {} do not fit N, K and block_size",
           shape_text(weights.shape.value()), shape_text(scales.shape.value()));
  if (bits != gemm.bits) {
    product.constants[Role::weights] = [=, &weights] {
      const Values bytes = weights.data();
      return packed_weights(gemm, [&](int64_t column, int64_t step) {
        return field_in(bytes, bits, gemm.blocks() * gemm.block, column, step);
      });
    };
  }
  take_zero_points(node, bits, product);
  return product;
}

Rules block_rules() {
  return {
      {"hone.MatMulNBits", "K N accuracy_level bits block_size weight_prepacked", low_bit_kernel}};
}

}  // namespace hone::graph
