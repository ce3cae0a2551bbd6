// The operators that Hone cannot run, but whose outputs' shapes follow from constants. The layers
// after them can still be found and tuned.
#include <algorithm>

#include "graph/ops/rules.h"
#include "graph/ops/windows.h"

namespace hone::graph {
namespace {

using Shapes = std::vector<Shape>;

Shape with_size(Shape shape, size_t axis, int64_t size) {
  shape.at(axis) = size;
  return shape;
}

int64_t constant_at(const Site& site, const char* what, size_t index) {
  return moderate_integer(site.number(what, index));
}

// All the outputs have the type of the first input, or that which the attribute `dtype` names.
Rule shape_rule(std::string op, std::function<Shapes(const Site&)> shapes_of) {
  const auto expand = [shapes_of = std::move(shapes_of)](const Site& site) {
    const Type usual = site.has(0) ? site[0]->type : Type::f32;
    const Type type = type_numbered(site.node.integer("dtype", static_cast<int>(usual)));
    std::vector<Term> outputs;
    for (const Shape& shape : shapes_of(site)) outputs.push_back(site.terms.opaque(type, shape));
    return outputs;
  };
  return {std::move(op), "", expand, false};
}

Shapes recurrent(const Site& site) {
  const Shape& x = site[0]->shape;
  const int64_t directions = site[1]->shape.at(0);
  const int64_t hidden = site[2]->shape.at(2);
  const bool is_batch_first = site.node.integer("layout", 0) != 0;
  const Shape state =
      is_batch_first ? Shape{x.at(0), directions, hidden} : Shape{directions, x.at(1), hidden};
  return {is_batch_first ? Shape{x[0], x.at(1), directions, hidden}
                         : Shape{x[0], directions, x[1], hidden},
          state, state};
}

Shapes attention(const Site& site) {
  const bool is_flat = site[0]->rank() == 3;
  const auto by_heads = [&](size_t index, const char* key) {
    const Shape& shape = site[index]->shape;
    const int64_t heads = std::max<int64_t>(site.node.integer(key, 1), 1);
    return is_flat ? Shape{shape.at(0), heads, shape.at(1), shape.at(2) / heads} : shape;
  };
  const Shape q = by_heads(0, "q_num_heads");
  const Shape k = by_heads(1, "kv_num_heads");
  const Shape v = by_heads(2, "kv_num_heads");
  const int64_t keys = k.at(2) + (site.has(4) ? site[4]->shape.at(2) : 0);
  return {is_flat ? Shape{q[0], q[2], product({q[1], v[3]})} : with_size(q, 3, v.at(3)),
          with_size(k, 2, keys), with_size(v, 2, keys), with_size(q, 3, keys)};
}

Shapes sampled_grid(const Site& site) {
  Shape shape = {site[0]->shape.at(0), site[0]->shape.at(1)};
  for (int64_t axis = 1; axis + 1 < site[1]->rank(); ++axis) shape.push_back(site[1]->shape[axis]);
  return {shape};
}

Shapes affine_grid(const Site& site) {
  Shape shape = site.node.integers("size", 1).value_or(Shape{});
  if (shape.size() < 3) reject("its size has too few axes");
  shape.erase(shape.begin() + 1);
  shape.push_back(std::ssize(shape) - 1);
  return {shape};
}

Shapes fourier(const Site& site) {
  const Shape& x = site[0]->shape;
  const size_t axis =
      axis_among(site.has(2) ? constant_at(site, "axis", 2)
                             : site.node.integer("axis", site.node.opset < 20 ? 1 : -2),
                 site[0]->rank());
  const bool is_one_sided = site.node.integer("onesided", 0) != 0;
  const bool gives_reals = is_one_sided && site.node.integer("inverse", 0) != 0;
  const int64_t length = site.has(1)   ? constant_at(site, "dft_length", 1)
                         : gives_reals ? 2 * x[axis] - 2
                                       : x[axis];
  return {with_size(with_size(x, axis, is_one_sided && !gives_reals ? length / 2 + 1 : length),
                    x.size() - 1, gives_reals ? 1 : 2)};
}

Shapes unpooled(const Site& site) {
  if (site.has(2)) return {site.node.integers("output_shape", 2).value()};
  const Axes axes =
      window_axes(site.node, site[0]->shape, site.node.integers("kernel_shape").value_or(Shape{}));
  Shape shape = {site[0]->shape[0], site[0]->shape[1]};
  for (const Axis& axis : axes) shape.push_back(Conv{.transposed = true}.out(axis));
  return {shape};
}

Shapes columns_to_image(const Site& site) {
  Shape shape = site.node.integers("image_shape", 1).value_or(Shape{});
  const int64_t block = product(site.node.integers("block_shape", 2).value_or(Shape{}));
  shape.insert(shape.begin(),
               {site[0]->shape.at(0), site[0]->shape.at(1) / std::max<int64_t>(block, 1)});
  return {shape};
}

Shapes convolved(const Site& site) {
  const Conv conv = convolution_of(site.node);
  Shape shape = {conv.n, conv.k};
  for (const Axis& axis : conv.axes) shape.push_back(conv.out(axis));
  return {shape};
}

Shapes losses(const Site& site) {
  return {site.node.text("reduction", "mean") == "none" ? site[1]->shape : Shape{}, site[0]->shape};
}

Shapes regions(const Site& site, const Shape& pooled) {
  return {{site[1]->shape.at(0), site[0]->shape.at(1), pooled.at(0), pooled.at(1)}};
}

Outputs top_k(const Site& site) {
  const Shape shape = with_size(site[0]->shape, site.axis("axis", -1), constant_at(site, "k", 1));
  return std::vector{site.terms.opaque(site[0]->type, shape), site.terms.opaque(Type::s64, shape)};
}

Term mel_weights(const Site& site) {
  return site.terms.opaque(
      type_numbered(site.node.integer("output_datatype", 1)),
      {constant_at(site, "dft_length", 1) / 2 + 1, constant_at(site, "num_mel_bins", 0)});
}

Term multinomial(const Site& site) {
  return site.terms.opaque(type_numbered(site.node.integer("dtype", static_cast<int>(Type::s32))),
                           {site[0]->shape.at(0), site.node.integer("sample_size", 1)});
}

}  // namespace

Rules shape_rules() {
  Rules rules = {
      {"TopK", "", top_k, false},
      {"MelWeightMatrix", "", mel_weights, false},
      {"Multinomial", "", multinomial, false},
      shape_rule("Attention", attention),
      shape_rule("GridSample", sampled_grid),
      shape_rule("AffineGrid", affine_grid),
      shape_rule("DFT", fourier),
      shape_rule("MaxUnpool", unpooled),
      shape_rule("Col2Im", columns_to_image),
      shape_rule("DeformConv", convolved),
      shape_rule("com.microsoft.FusedConv", convolved),
      shape_rule("NegativeLogLikelihoodLoss", losses),
      shape_rule("SoftmaxCrossEntropyLoss", losses),
      shape_rule("RoiAlign",
                 [](const Site& s) {
                   return regions(
                       s, {s.node.integer("output_height", 1), s.node.integer("output_width", 1)});
                 }),
      shape_rule("MaxRoiPool",
                 [](const Site& s) {
                   return regions(s, s.node.integers("pooled_shape").value_or(Shape{}));
                 }),
      shape_rule("BitShift",
                 [](const Site& s) { return Shapes{common_shape(s[0]->shape, s[1]->shape)}; }),
      shape_rule("Det",
                 [](const Site& s) {
                   return Shapes{
                       {s[0]->shape.begin(),
                        s[0]->shape.begin() + static_cast<int64_t>(axis_among(-2, s[0]->rank()))}};
                 }),
      shape_rule("com.microsoft.MatMulNBits", [](const Site& s) {
        return Shapes{with_size(s[0]->shape, s[0]->shape.size() - 1, s.node.integer("N", 0))};
      })};
  for (const char* op : {"RNN", "GRU", "LSTM"}) rules.push_back(shape_rule(op, recurrent));
  for (const char* op : {"RandomNormal", "RandomUniform"})
    rules.push_back(shape_rule(
        op, [](const Site& s) { return Shapes{s.node.integers("shape").value_or(Shape{})}; }));
  for (const char* op : {"Bernoulli", "RandomNormalLike", "RandomUniformLike", "ReverseSequence",
                         "RotaryEmbedding", "TensorScatter", "com.microsoft.RotaryEmbedding",
                         "com.microsoft.SkipSimplifiedLayerNormalization"})
    rules.push_back(shape_rule(op, [](const Site& s) { return Shapes{s[0]->shape}; }));
  for (const char* op : {"Compress", "NonMaxSuppression", "NonZero", "Unique"})
    rules.push_back(shape_rule(
        op, [](const Site&) -> Shapes { reject("its output's shape depends on the data"); }));
  return rules;
}

}  // namespace hone::graph
