#include "graph/fused/heads.h"

namespace hone::graph {
namespace {

std::string swapped_heads(Spelling& s, const std::string& name) {
  return s.add("Transpose", {name}, {{"perm", {Shape{0, 2, 1, 3}}}});
}

}  // namespace

Heads split_heads(Spelling& s, const std::string& name, const Shape& shape, int64_t heads) {
  if (heads < 1 || shape[2] % heads != 0)
    reject("{} heads do not divide its {} features", heads, shape[2]);
  const int64_t size = shape[2] / heads;
  return {swapped_heads(s, s.reshaped(name, {shape[0], shape[1], heads, size})),
          {shape[0], heads, shape[1], size}};
}

std::string side_by_side(Spelling& s, const Heads& heads) {
  const Shape& shape = heads.shape;
  return s.reshaped(swapped_heads(s, heads.name), {shape[0], shape[2], shape[1] * shape[3]});
}

Heads heads_of_input(Spelling& s, size_t index, int64_t heads, const std::string& bias) {
  if (s.value(index).rank() == 4) return {s.input(index), s.shape(index, 4)};
  return split_heads(s, s.plus(s.input(index), bias), s.shape(index, 3), heads);
}

NodeAttributes score_attributes(const Node& node) {
  NodeAttributes attributes;
  for (const char* key : {"scale", "softcap"}) {
    if (node.real(key, 0) != 0) attributes[key] = real_attribute(node.real(key, 0));
  }
  return attributes;
}

std::string places_up_to(Spelling& s, Type type, int64_t count) {
  return s.constant(type, {count}, [count] {
    const Shape numbers = counting(0, count);
    return Values(numbers.begin(), numbers.end());
  });
}

Heads rotated(Spelling& s, const Heads& heads, const std::string& cosines, const std::string& sines,
              int64_t pairs, bool is_interleaved) {
  const Shape& shape = heads.shape;
  if (pairs < 1 || 2 * pairs > shape[3])
    reject("it cannot rotate {} of a head's {} elements", 2 * pairs, shape[3]);
  const auto part = [&](int64_t begin, int64_t end, int64_t step) {
    return s.add("Slice", {heads.name, s.integers({begin}), s.integers({end}), s.integers({3}),
                           s.integers({step})});
  };
  const std::string first = is_interleaved ? part(0, 2 * pairs, 2) : part(0, pairs, 1);
  const std::string second = is_interleaved ? part(1, 2 * pairs, 2) : part(pairs, 2 * pairs, 1);
  const auto times = [&](const std::string& half, const std::string& factors) {
    return s.add("Mul", {half, s.add("Unsqueeze", {factors, s.integers({1})})});
  };
  Names parts = {s.add("Sub", {times(first, cosines), times(second, sines)}),
                 s.add("Add", {times(first, sines), times(second, cosines)})};
  const NodeAttributes last_axis = {{"axis", integer_attribute(-1)}};
  if (is_interleaved) {
    for (std::string& half : parts) half = s.add("Unsqueeze", {half, s.integers({4})});
    parts = {
        s.reshaped(s.add("Concat", parts, last_axis), {shape[0], shape[1], shape[2], 2 * pairs})};
  }
  if (2 * pairs < shape[3]) parts.push_back(part(2 * pairs, shape[3], 1));
  return {s.add("Concat", parts, last_axis), shape};
}

}  // namespace hone::graph
