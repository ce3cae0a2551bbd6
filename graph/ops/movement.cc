// The operators that only rearrange their input's elements.
#include <algorithm>

#include "base/numbers.h"
#include "graph/ops/rules.h"

namespace hone::graph {
namespace {

Shape required_list(const Site& site, const char* key, size_t index) {
  const std::optional<Shape> list = site.node.integers(key, index);
  if (!list) reject("it has no {}", key);
  return *list;
}

Term reshape_node(const Site& site) {
  const Term x = site[0];
  Shape shape = required_list(site, "shape", 1);
  for (size_t axis = 0; site.node.integer("allowzero", 0) == 0 && axis < shape.size(); ++axis)
    shape[axis] = shape[axis] == 0 ? x->shape.at(axis) : shape[axis];
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = x->elements() / std::max<int64_t>(product(shape), 1);
  }
  return reshape(x, shape);
}

Term flatten(const Site& site) {
  const Term x = site[0];
  const int64_t given = site.node.integer("axis", 1);
  const size_t axis = given == x->rank() ? given : axis_among(given, x->rank());
  return reshape(x, {product(x->shape, 0, axis), product(x->shape, axis)});
}

Term squeeze(const Site& site) {
  const Shape axes = site.node.integers("axes", 1).value_or(Shape{});
  Shape shape = site[0]->shape;
  for (const int64_t axis : axes) {
    if (std::exchange(shape[axis_among(axis, site[0]->rank())], -1) != 1)
      reject("its axis {} does not have the size 1", axis);
  }
  std::erase(shape, axes.empty() ? 1 : -1);
  return reshape(site[0], shape);
}

Term unsqueeze(const Site& site) {
  const Shape axes = required_list(site, "axes", 1);
  Shape shape(site[0]->shape.size() + axes.size(), -1);
  for (const int64_t axis : axes) shape[axis_among(axis, std::ssize(shape))] = 1;
  size_t next = 0;
  for (int64_t& size : shape) size = size < 0 ? site[0]->shape.at(next++) : size;
  return reshape(site[0], shape);
}

Term transpose_node(const Site& site) {
  Shape reversed = counting(0, site[0]->rank());
  std::ranges::reverse(reversed);
  return transpose(site[0], site.node.integers("perm").value_or(reversed));
}

Term concat_node(const Site& site) {
  std::vector<Term> parts(site.inputs.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = site[i];
  std::ranges::stable_partition(parts, [](Term part) { return part->shape != Shape{0}; });
  return concat(parts, axis_among(site.node.integer("axis", 1), parts.at(0)->rank()));
}

// Without sizes, all but the last part are equal.
Outputs split_node(const Site& site) {
  const Term x = site[0];
  const size_t axis = site.axis("axis", 0);
  const int64_t count = std::ssize(site.node.outputs);
  Shape sizes = site.node.integers("split", 1).value_or(Shape{});
  if (sizes.empty()) {
    sizes.assign(count, ceil_div(x->shape[axis], count));
    sizes.back() = x->shape[axis] - sizes[0] * (count - 1);
  }
  std::vector<Term> parts;
  int64_t start = 0;
  for (const int64_t size : sizes)
    parts.push_back(slice(x, axis, std::exchange(start, start + size), size));
  if (std::ssize(parts) != count || start != x->shape[axis]) reject("its parts do not fit");
  return parts;
}

Term slice_node(const Site& site) {
  Term x = site[0];
  const Shape starts = required_list(site, "starts", 1);
  const Shape ends = required_list(site, "ends", 2);
  const Shape axes = site.node.integers("axes", 3).value_or(counting(0, std::ssize(starts)));
  const Shape steps = site.node.integers("steps", 4).value_or(Shape(starts.size(), 1));
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t axis = axis_among(axes.at(i), x->rank());
    const int64_t size = x->shape[axis];
    const int64_t step = steps.at(i);
    if (step == 0) reject("it has a step of 0");
    if (size == 0) continue;
    const auto within = [&](int64_t place, int64_t least) {
      return std::clamp(place < 0 ? place + size : place, least, step < 0 ? size - 1 : size);
    };
    const int64_t start = within(starts[i], 0);
    const int64_t length = (within(ends.at(i), step < 0 ? -1 : 0) - start) * (step < 0 ? -1 : 1);
    x = slice(x, axis, start, ceil_div(std::max<int64_t>(length, 0), std::abs(step)), step);
  }
  return x;
}

Term tile(const Site& site) {
  Term x = site[0];
  const Shape repeats = required_list(site, "repeats", 1);
  if (std::ssize(repeats) != x->rank()) reject("its repeats do not fit its input");
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = x->shape;
    const Shape wide = {product(shape, 0, axis), repeats[axis], product(shape, axis)};
    const Term repeated = broadcast(reshape(x, {wide[0], 1, wide[2]}), wide);
    shape[axis] *= repeats[axis];
    x = reshape(repeated, shape);
  }
  return x;
}

int64_t block_size(const Site& site) {
  const int64_t block = site.node.integer("blocksize", 0);
  if (block < 1 || block > INT32_MAX) reject("its blocksize is {}", block);
  if (site[0]->rank() != 4) reject("its input does not have four axes");
  return block;
}

bool has_channels_outside(const Site& site) {
  const std::string mode = site.node.text("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") reject("its mode is '{}'", printable(mode));
  return mode == "CRD";
}

Term depth_to_space(const Site& site) {
  const int64_t block = block_size(site);
  const Shape& shape = site[0]->shape;
  const int64_t c = shape[1] / block / block;
  const Term moved =
      has_channels_outside(site)
          ? transpose(reshape(site[0], {shape[0], c, block, block, shape[2], shape[3]}),
                      {0, 1, 4, 2, 5, 3})
          : transpose(reshape(site[0], {shape[0], block, block, c, shape[2], shape[3]}),
                      {0, 3, 4, 1, 5, 2});
  return reshape(moved, {shape[0], c, shape[2] * block, shape[3] * block});
}

Term space_to_depth(const Site& site) {
  const int64_t block = block_size(site);
  const Shape& shape = site[0]->shape;
  const Term cut =
      reshape(site[0], {shape[0], shape[1], shape[2] / block, block, shape[3] / block, block});
  return reshape(transpose(cut, has_channels_outside(site) ? Shape{0, 1, 3, 5, 2, 4}
                                                           : Shape{0, 3, 5, 1, 2, 4}),
                 {shape[0], shape[1] * block * block, shape[2] / block, shape[3] / block});
}

Term padded_from_itself(Term x, size_t axis, int64_t before, int64_t after,
                        const std::string& mode) {
  const int64_t size = x->shape[axis];
  const bool repeats_edge = mode == "edge";
  const int64_t period = std::max<int64_t>(mode == "wrap" ? size : 2 * size - 2, 1);
  if (!repeats_edge && mode != "wrap" && mode != "reflect")
    reject("its mode is '{}'", printable(mode));
  return pick(x, axis, before + size + after, [=](int64_t i) {
    if (repeats_edge) return std::clamp<int64_t>(i - before, 0, size - 1);
    const int64_t place = ((i - before) % period + period) % period;
    return place < size ? place : period - place;
  });
}

// A negative pad crops.
Term pad(const Site& site) {
  Term x = site[0];
  const int64_t rank = x->rank();
  const Values pads =
      for_all_axes(site.node, site.node.reals("pads", 1).value_or(Values{}),
                   site.node.integers("axes", 3).value_or(counting(0, rank)), Values(2 * rank), 2);
  const std::string mode = site.node.text("mode", "constant");
  const Term fill = site.has(2) && site[2]->elements() > 0 ? reshape(site[2], {})
                                                           : like(x, site.node.real("value", 0));
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = moderate_integer(pads[axis]);
    const int64_t after = moderate_integer(pads[rank + axis]);
    const int64_t start = std::max<int64_t>(-before, 0);
    x = slice(x, axis, start, x->shape[axis] - start + std::min<int64_t>(after, 0));
    if (before <= 0 && after <= 0) continue;
    x = mode == "constant"
            ? padded(x, axis, before + start, std::max<int64_t>(after, 0), fill)
            : padded_from_itself(x, axis, before + start, std::max<int64_t>(after, 0), mode);
  }
  return x;
}

Term centre_crop_pad(const Site& site) {
  Term x = site[0];
  const Shape wanted = required_list(site, "shape", 1);
  const Shape axes = site.node.integers("axes").value_or(counting(0, x->rank()));
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = axis_among(axes[i], x->rank());
    const int64_t more = wanted.at(i) - x->shape[axis];
    x = more < 0 ? slice(x, axis, -more / 2, wanted[i])
                 : padded(x, axis, more / 2, more - more / 2, like(x, 0));
  }
  return x;
}

Outputs dropout(const Site& site) {
  const Term x = site[0];
  if (site.has(2) && site.number("training_mode", 2) != 0 &&
      (!site.has(1) || site.number("ratio", 1) != 0))
    return site.terms.opaque(x->type, x->shape, "it is in training mode");
  return std::vector{
      x, broadcast(site.terms.scalar(site.node.opset < 10 ? x->type : Type::boolean, 1), x->shape)};
}

}  // namespace

Term padded(Term x, size_t axis, int64_t before, int64_t after, Term fill) {
  const auto margin = [&](int64_t size) {
    Shape shape = x->shape;
    shape.at(axis) = size;
    return broadcast(fill, shape);
  };
  return concat({margin(before), x, margin(after)}, axis);
}

Rules movement_rules() {
  return {{"Identity", "", [](const Site& s) { return s[0]; }},
          {"Dropout", "ratio seed", dropout},
          {"Reshape", "allowzero", reshape_node},
          {"Flatten", "axis", flatten},
          {"Squeeze", "axes", squeeze},
          {"Unsqueeze", "axes", unsqueeze},
          {"Transpose", "perm", transpose_node},
          {"Concat", "axis", concat_node},
          {"Split", "axis split num_outputs", split_node},
          {"Slice", "starts ends axes", slice_node},
          {"Expand", "",
           [](const Site& s) {
             return broadcast(s[0], common_shape(s[0]->shape, required_list(s, "shape", 1)));
           }},
          {"Tile", "", tile},
          {"DepthToSpace", "blocksize mode", depth_to_space},
          {"SpaceToDepth", "blocksize mode", space_to_depth},
          {"Pad", "mode pads value", pad},
          {"CenterCropPad", "axes", centre_crop_pad}};
}

}  // namespace hone::graph
