// ONNX's Attention and ONNX Runtime's forms of it. Each becomes its projections, its caches and its
// masks, round one node of graph/ops/attention.cc.
#include <cmath>

#include "graph/fused/heads.h"

namespace hone::graph {
namespace {

// The result is also the output called `present`, if there is one.
Heads after_cache(Spelling& s, Heads own, const std::string& past, int64_t length,
                  const std::string& present) {
  if (!past.empty() || !present.empty()) {
    own.name = s.add("Concat", past.empty() ? Names{own.name} : Names{past, own.name},
                     {{"axis", integer_attribute(2)}}, present);
  }
  own.shape[2] += length;
  return own;
}

Heads after_cached_input(Spelling& s, const Heads& own, size_t past, size_t present) {
  return after_cache(s, own, s.input(past), s.has(past) ? s.shape(past, 4)[2] : 0,
                     s.output(present));
}

struct Core {
  Heads query;
  Heads key;
  Heads value;
  std::string mask;
  bool is_boolean = false;
  // If it is causal, query i meets the keys up to i + this.
  std::optional<int64_t> past_length;

  // The node's own causal mask ends at the last key. Another becomes a constant.
  std::string attend(Spelling& s, Type type) {
    const int64_t queries = query.length();
    const int64_t keys = key.length();
    NodeAttributes attributes = score_attributes(s.node());
    attributes["is_causal"] = integer_attribute(past_length == keys - queries ? 1 : 0);
    if (past_length && past_length != keys - queries) {
      const std::string causal =
          s.constant(Type::boolean, {queries, keys}, [=, past = *past_length] {
            Values values(queries * keys);
            for (int64_t at = 0; at < queries * keys; ++at)
              values[at] = at % keys <= at / keys + past ? 1 : 0;
            return values;
          });
      mask = mask.empty() ? causal
             : is_boolean ? s.add("And", {causal, mask})
                          : s.add("Where", {causal, mask, s.scalar(type, -HUGE_VAL)});
    }
    return s.add("hone.Attention", {query.name, key.name, value.name, mask}, attributes);
  }

  std::string attend_side_by_side(Spelling& s, Type type) {
    const Shape& shape = query.shape;
    return side_by_side(s, {attend(s, type), {shape[0], shape[1], shape[2], value.shape[3]}});
  }
};

void spell_attention(Spelling& s) {
  if (s.has(6)) reject("Hone does not take its nonpad_kv_seqlen");
  if (!s.output(3).empty()) reject("Hone does not give its qk_matmul_output");
  const int64_t kv_heads = s.node().integer("kv_num_heads", 0);
  Core core{heads_of_input(s, 0, s.node().integer("q_num_heads", 0)),
            after_cached_input(s, heads_of_input(s, 1, kv_heads), 4, 1),
            after_cached_input(s, heads_of_input(s, 2, kv_heads), 5, 2), s.input(3)};
  if (s.node().integer("is_causal", 0) != 0) core.past_length = s.has(4) ? s.shape(4, 4)[2] : 0;
  if (s.has(3)) {
    const Value& mask = s.value(3);
    core.is_boolean = mask.type == Type::boolean;
    if (mask.rank() == 0) reject("its mask has no axes");
    // The keys that a short mask does not reach take no part.
    if (const int64_t lacking = core.key.length() - mask.shape.value().back(); lacking > 0) {
      core.mask =
          s.add("Pad", {core.mask, s.integers({0, lacking}),
                        s.scalar(mask.type, core.is_boolean ? 0 : -HUGE_VAL), s.integers({-1})});
    }
  }
  s.finish(s.value(0).rank() == 4 ? core.attend(s, s.value(0).type)
                                  : core.attend_side_by_side(s, s.value(0).type));
}

// ONNX Runtime adds a large negative number where a key is padding. The input has a mark for each
// key, or else where each sequence ends, and perhaps then where it starts.
std::string padding_mask(Spelling& s, size_t index, const Core& core, Type type) {
  if (!s.has(index)) return "";
  const Value& given = s.value(index);
  const int64_t batch = core.query.shape[0];
  const int64_t keys = core.key.length();
  std::string takes_part;
  if (given.rank() == 2 || given.rank() == 3) {
    const Shape& own = given.shape.value();
    takes_part = s.add(
        "Greater", {s.reshaped(given.name, {own[0], 1, given.rank() == 3 ? own[1] : 1, own.back()}),
                    s.scalar(given.type, 0)});
  } else if (given.rank() == 1 && (given.elements() == batch || given.elements() == 2 * batch)) {
    const std::string places = places_up_to(s, given.type, keys);
    const auto bound = [&](int64_t first) {
      return s.reshaped(
          s.add("Slice", {given.name, s.integers({first}), s.integers({first + batch})}),
          {batch, 1, 1, 1});
    };
    takes_part = s.add("Less", {places, bound(0)});
    if (given.elements() > batch)
      takes_part = s.add("And", {takes_part, s.add("GreaterOrEqual", {places, bound(batch)})});
  } else {
    reject("Hone does not take its mask of {}", shape_text(given.shape.value()));
  }
  return s.add("Where", {takes_part, s.scalar(type, 0),
                         s.scalar(type, s.node().real("mask_filter_value", -10000))});
}

void finish_with_masks(Spelling& s, Core core, size_t padding, const std::string& bias,
                       int64_t past, Type type) {
  core.mask = padding_mask(s, padding, core, type);
  core.mask = core.mask.empty() ? bias : s.plus(core.mask, bias);
  if (s.node().integer("unidirectional", 0) != 0) core.past_length = past;
  s.finish(core.attend_side_by_side(s, type));
}

// The projections have the queries, the keys and the values side by side. The cache has the keys
// and then the values.
void attend_projections(Spelling& s, const std::string& projections, size_t padding, size_t cache,
                        const std::string& bias, Type type) {
  if (s.node().integer("do_rotary", 0) != 0) reject("Hone does not take its do_rotary");
  if (s.node().integer("past_present_share_buffer", 0) != 0)
    reject("Hone does not write its cache in place");
  const Shape input = s.shape(0, 3);
  const Shape widths =
      s.node().integers("qkv_hidden_sizes").value_or(Shape(3, s.shape(1, 2)[1] / 3));
  if (widths.size() != 3) reject("its qkv_hidden_sizes are not three");
  const Names parts = s.add_several("Split", {projections, s.integers(widths)},
                                    {{"axis", integer_attribute(2)}}, Names(3));
  const int64_t past = s.has(cache) ? s.shape(cache, 5)[3] : 0;
  std::vector<Heads> all;
  Names present;
  for (size_t i = 0; i < parts.size(); ++i) {
    Heads& own = all.emplace_back(split_heads(s, parts[i], {input[0], input[1], widths[i]},
                                              s.node().integer("num_heads", 0)));
    if (i > 0 && s.has(cache))
      own = after_cache(
          s, own,
          s.add("Gather", {s.input(cache), s.scalar(Type::s64, static_cast<double>(i - 1))}), past,
          "");
    if (i > 0 && !s.output(1).empty())
      present.push_back(s.add("Unsqueeze", {own.name, s.integers({0})}));
  }
  if (!present.empty()) s.add("Concat", present, {{"axis", integer_attribute(0)}}, s.output(1));
  finish_with_masks(s, {all[0], all[1], all[2]}, padding, bias, past, type);
}

void spell_projected_attention(Spelling& s) {
  attend_projections(s, s.plus(s.add("MatMul", {s.input(0), s.input(1)}), s.input(2)), 3, 4,
                     s.input(5), s.value(0).type);
}

void spell_quantised_attention(Spelling& s) {
  const std::string product = scaled_integer_product(
      s, {s.input(0), s.input(1), s.input(6), s.input(7)}, s.input(3), s.input(4));
  attend_projections(s, s.plus(product, s.input(2)), 5, 8, "", Type::f32);
}

void spell_multi_head_attention(Spelling& s) {
  if (s.has(8) || s.has(9)) reject("Hone does not write its cache in place");
  if (!s.output(3).empty()) reject("Hone does not give its scores");
  if (!s.has(2)) reject("Hone does not take its keys and values packed together");
  const int64_t heads = s.node().integer("num_heads", 0);
  const int64_t width = s.shape(0, 3)[2];
  Names biases(3);
  if (s.has(3)) {
    biases = s.add_several(
        "Split", {s.input(3), s.integers({width, width, s.value(3).elements() - 2 * width})}, {},
        biases);
  }
  const Core core{heads_of_input(s, 0, heads, biases[0]),
                  after_cached_input(s, heads_of_input(s, 1, heads, biases[1]), 6, 1),
                  after_cached_input(s, heads_of_input(s, 2, heads, biases[2]), 7, 2)};
  finish_with_masks(s, core, 4, s.input(5), s.has(6) ? s.shape(6, 4)[2] : 0, s.value(0).type);
}

}  // namespace

std::vector<Fused> fused_attentions() {
  const std::string usual = "mask_filter_value num_heads scale unidirectional";
  const std::string projected = usual + " do_rotary past_present_share_buffer";
  return {
      {"Attention",
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision",
       spell_attention},
      {"com.microsoft.Attention", projected + " qkv_hidden_sizes rotary_embedding_dim",
       spell_projected_attention},
      {"com.microsoft.QAttention", projected, spell_quantised_attention},
      {"com.microsoft.MultiHeadAttention", usual, spell_multi_head_attention}};
}

}  // namespace hone::graph
