// ONNX Runtime's fused products, norms and activations.
#include <algorithm>

#include "graph/fused/spelling.h"

namespace hone::graph {
namespace {

void spell_gelu(Spelling& s, const std::string& form) {
  s.finish(s.add("Gelu", {s.plus(s.input(0), s.input(1))}, {{"approximate", {.texts = {form}}}}));
}

NodeAttributes with_epsilon(const Spelling& s) {
  return {{"epsilon", real_attribute(s.node().real("epsilon", 1e-12))}};
}

// The bias goes on first, so that the product before it can take both terms in.
std::string skipped_sum(Spelling& s, size_t bias) {
  return s.add("Add", {s.plus(s.input(0), s.input(bias)), s.input(1)}, {}, s.output(3));
}

void spell_skip_layer_norm(Spelling& s) {
  s.add_several("LayerNormalization", {skipped_sum(s, 4), s.input(2), s.input(3)}, with_epsilon(s),
                {s.output(0), s.output(1), s.output(2)});
}

void spell_skip_rms_norm(Spelling& s) {
  if (!s.output(1).empty() || !s.output(2).empty()) reject("Hone does not give its statistics");
  s.finish(s.add("RMSNormalization", {skipped_sum(s, 3), s.input(2)}, with_epsilon(s)));
}

void spell_embedding(Spelling& s) {
  const Shape tokens = s.shape(0, 2);
  const std::string places =
      s.has(8) ? s.add("Gather", {s.input(3), s.input(8)})
               : s.add("Slice", {s.input(3), s.integers({0}), s.integers({tokens[1]})});
  std::string sum = s.add("Add", {s.add("Gather", {s.input(2), s.input(0)}), places});
  if (s.has(1)) sum = s.add("Add", {sum, s.add("Gather", {s.input(4), s.input(1)})});
  if (!s.output(2).empty()) sum = s.add("Identity", {sum}, {}, s.output(2));
  s.finish(s.add("LayerNormalization", {sum, s.input(5), s.input(6)}, with_epsilon(s)));
  if (s.output(1).empty()) return;
  // This counts each sequence's tokens.
  const std::string marks =
      s.has(7) ? s.add("Cast", {s.add("Equal", {s.input(7), s.scalar(s.value(7).type, 1)})},
                       cast_to(Type::s32))
               : s.constant(Type::s32, {tokens[0], 1}, [=] { return Values(tokens[0]); });
  s.add("ReduceSum", {marks, s.integers({1})}, {{"keepdims", integer_attribute(0)}}, s.output(1));
}

void spell_fused_matmul(Spelling& s) {
  const auto factor = [&](size_t index, const std::string& letter) {
    Shape order = counting(0, s.value(index).rank());
    if (order.size() < 2) return s.input(index);
    if (s.node().integer("transBatch" + letter, 0) != 0)
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (s.node().integer("trans" + letter, 0) != 0)
      std::swap(order.back(), order[order.size() - 2]);
    return std::ranges::is_sorted(order)
               ? s.input(index)
               : s.add("Transpose", {s.input(index)}, {{"perm", {order}}});
  };
  const std::string product = s.add("MatMul", {factor(0, "A"), factor(1, "B")});
  const double alpha = s.node().real("alpha", 1);
  s.finish(alpha == 1 ? product : s.add("Mul", {product, s.scalar(s.value(0).type, alpha)}));
}

// `numbers` has the activation's alpha and beta, or the bounds of a Clip.
std::string activated_as_named(Spelling& s, const std::string& name, const Values& numbers) {
  const std::string op = s.node().text("activation", "Identity");
  if (op == "Clip" && numbers.size() == 2)
    return s.add(
        op, {name, s.scalar(s.value(0).type, numbers[0]), s.scalar(s.value(0).type, numbers[1])});
  const Names known = split_words(
      "Identity Relu LeakyRelu Sigmoid HardSigmoid HardSwish Tanh Elu Softplus Softsign");
  if (std::ranges::count(known, op) == 0 || numbers.size() > 2)
    reject("Hone does not know its activation {}", printable(op));
  NodeAttributes attributes;
  for (size_t i = 0; i < numbers.size(); ++i)
    attributes[i == 0 ? "alpha" : "beta"] = real_attribute(numbers[i]);
  return s.add(op, {name}, attributes);
}

NodeAttributes without_activation(const Node& node) {
  NodeAttributes own = node.attributes;
  std::erase_if(own, [](const auto& entry) { return entry.first.starts_with("activation"); });
  return own;
}

void spell_fused_conv(Spelling& s) {
  const std::string sums =
      s.add("Conv", {s.input(0), s.input(1), s.input(2)}, without_activation(s.node()));
  s.finish(activated_as_named(s, s.plus(sums, s.input(3)),
                              s.node().reals("activation_params").value_or(Values{})));
}

void spell_fused_gemm(Spelling& s) {
  Values numbers;
  for (const char* key : {"activation_alpha", "activation_beta"}) {
    if (s.node().attribute(key) != nullptr) numbers.push_back(s.node().real(key, 0));
  }
  const std::string sums =
      s.add("Gemm", {s.input(0), s.input(1), s.input(2)}, without_activation(s.node()));
  s.finish(activated_as_named(s, sums, numbers));
}

void spell_dynamic_matmul(Spelling& s) {
  const Names rounded = s.add_several("DynamicQuantizeLinear", {s.input(0)}, {}, Names(3));
  s.finish(s.plus(scaled_integer_product(s, {rounded[0], s.input(1), rounded[2], s.input(3)},
                                         rounded[1], s.input(2)),
                  s.input(4)));
}

void spell_integer_matmul(Spelling& s) {
  s.finish(s.plus(scaled_integer_product(s, {s.input(0), s.input(1), s.input(4), s.input(5)},
                                         s.input(2), s.input(3)),
                  s.input(6)));
}

// Its kernel takes float32.
void spell_low_bit_matmul(Spelling& s) {
  const Type type = s.value(0).type;
  const auto cast = [&](const std::string& name, Type to) {
    return type == Type::f32 || name.empty() ? name : s.add("Cast", {name}, cast_to(to));
  };
  if (s.has(4)) reject("Hone does not take its g_idx");
  if (!is_real(type)) reject("it does not take {}", type_text(type));
  const std::string product =
      s.add("hone.MatMulNBits", {cast(s.input(0), Type::f32), s.input(1), s.input(2), s.input(3)},
            s.node().attributes);
  s.finish(cast(s.plus(product, cast(s.input(5), Type::f32)), type));
}

}  // namespace

std::string scaled_integer_product(Spelling& spelling, const Names& factors_and_zero_points,
                                   const std::string& input_scale,
                                   const std::string& weight_scale) {
  const std::string sums = spelling.add(
      "Cast", {spelling.add("MatMulInteger", factors_and_zero_points)}, cast_to(Type::f32));
  return spelling.add("Mul", {sums, spelling.add("Mul", {input_scale, weight_scale})});
}

std::vector<Fused> fused_layers() {
  return {
      {"com.microsoft.Gelu", "", [](Spelling& s) { spell_gelu(s, "none"); }},
      {"com.microsoft.BiasGelu", "", [](Spelling& s) { spell_gelu(s, "none"); }},
      {"com.microsoft.FastGelu", "", [](Spelling& s) { spell_gelu(s, "tanh"); }},
      {"com.microsoft.SkipLayerNormalization", "epsilon", spell_skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", "epsilon", spell_skip_rms_norm},
      {"com.microsoft.EmbedLayerNormalization", "epsilon mask_index_type", spell_embedding},
      {"com.microsoft.FusedMatMul", "alpha transA transB transBatchA transBatchB",
       spell_fused_matmul},
      {"com.microsoft.FusedConv",
       "activation activation_params auto_pad dilations group kernel_shape pads strides",
       spell_fused_conv},
      {"com.microsoft.FusedGemm",
       "activation activation_alpha activation_beta alpha beta transA transB", spell_fused_gemm},
      {"com.microsoft.DynamicQuantizeMatMul", "", spell_dynamic_matmul},
      {"com.microsoft.MatMulIntegerToFloat", "", spell_integer_matmul},
      {"com.microsoft.MatMulNBits", "K N accuracy_level bits block_size weight_prepacked",
       spell_low_bit_matmul}};
}

}  // namespace hone::graph
