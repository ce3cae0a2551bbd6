#include "graph/plan/walk.h"

#include <algorithm>
#include <set>

#include "schema/strides.h"

namespace hone::graph {
namespace {

// Gives each axis its own factors.
std::optional<std::vector<Walk>> by_axis(Walk walk, const Shape& shape) {
  std::vector<Walk> axes(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t left = shape[axis]; left > 1;) {
      Factor& inner = walk.back();
      const int64_t taken = std::min(left, inner.size);
      if (left % taken != 0 || inner.size % taken != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {taken, inner.stride});
      left /= taken;
      inner = {inner.size / taken, inner.stride * taken};
      if (inner.size == 1) walk.pop_back();
    }
  }
  return axes;
}

Walk end_to_end(const std::vector<Walk>& axes) {
  Walk all;
  for (const Walk& axis : axes) all.insert(all.end(), axis.begin(), axis.end());
  return joined(all);
}

}  // namespace

Walk joined(const std::vector<Factor>& factors) {
  Walk walk;
  for (const Factor& factor : factors) {
    if (factor.size == 1) continue;
    if (walk.empty() || walk.back().stride != factor.size * factor.stride) {
      walk.push_back(factor);
    } else {
      walk.back() = {walk.back().size * factor.size, factor.stride};
    }
  }
  return walk;
}

Walk walk_of(const Shape& shape, const Shape& strides) {
  Walk factors(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) factors[axis] = {shape[axis], strides[axis]};
  return joined(factors);
}

Walk walk_in_order(const Shape& shape, const Shape& order, int64_t pitch) {
  Shape stored = permuted(shape, order);
  if (!stored.empty()) stored.back() = std::max(stored.back(), pitch);
  return walk_of(shape, permuted(dense_strides(stored), inverse_order(order)));
}

std::optional<Walk> transposed(const Walk& walk, const Shape& shape, const Shape& order) {
  // Axes that stay side by side move as one, so their boundary need not fall on a factor.
  Shape firsts;
  for (size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || order[i] != order[i - 1] + 1) firsts.push_back(order[i]);
  }
  Shape starts = firsts;
  std::ranges::sort(starts);
  Shape groups;
  for (size_t i = 0; i < starts.size(); ++i)
    groups.push_back(product(shape, starts[i], i + 1 < starts.size() ? starts[i + 1] : SIZE_MAX));
  const std::optional<std::vector<Walk>> axes = by_axis(walk, groups);
  if (!axes) return std::nullopt;
  std::vector<Walk> moved;
  for (const int64_t first : firsts)
    moved.push_back((*axes)[std::ranges::find(starts, first) - starts.begin()]);
  return end_to_end(moved);
}

std::optional<Walk> repeated(const Walk& walk, const Shape& shape, const Shape& wanted) {
  // Only the boundaries at the new axes need to fall on factors.
  Shape groups = {1};
  Shape repeats = {1};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != wanted[axis]) {
      groups.push_back(1);
      repeats.push_back(wanted[axis]);
    }
    groups.back() *= shape[axis];
  }
  std::optional<std::vector<Walk>> axes = by_axis(walk, groups);
  if (!axes) return std::nullopt;
  for (size_t i = 0; i < groups.size(); ++i) (*axes)[i].insert((*axes)[i].begin(), {repeats[i], 0});
  return end_to_end(*axes);
}

std::optional<Walk> sliced(const Walk& walk, const Shape& shape, size_t axis, int64_t start,
                           int64_t count, int64_t step, int64_t& offset) {
  std::optional<std::vector<Walk>> axes =
      by_axis(walk, {product(shape, 0, axis), shape[axis], product(shape, axis + 1)});
  if (!axes) return std::nullopt;
  Walk& own = (*axes)[1];
  int64_t inner = shape[axis];
  int64_t moved = 0;
  // An outer factor that does not change within the slice only moves its start.
  while (own.size() > 1) {
    inner /= own[0].size;
    if (start / inner != (start + (count - 1) * step) / inner) break;
    moved += start / inner * own[0].stride;
    start %= inner;
    own.erase(own.begin());
  }
  if (own.size() == 1) inner = 1;
  if (inner > 1 && (step != 1 || start % inner != 0 || count % inner != 0)) return std::nullopt;
  offset += moved + start / inner * own[0].stride;
  own[0] = {count / inner, own[0].stride * step};
  return end_to_end(*axes);
}

std::optional<Shape> strides_of(const Walk& walk, const Shape& shape) {
  const std::optional<std::vector<Walk>> axes = by_axis(walk, shape);
  if (!axes) return std::nullopt;
  Shape strides;
  for (const Walk& axis : *axes) {
    if (axis.size() > 1) return std::nullopt;
    strides.push_back(axis.empty() ? 0 : axis[0].stride);
  }
  return strides;
}

std::optional<Shape> common_axes(const std::vector<Walk>& walks) {
  std::set<int64_t> cuts;
  for (const Walk& walk : walks) {
    int64_t inner = 1;
    for (size_t i = walk.size(); i-- > 0;) cuts.insert(inner *= walk[i].size);
  }
  Shape axes;
  int64_t inner = 1;
  for (const int64_t cut : cuts) {
    if (cut % inner != 0) return std::nullopt;
    axes.insert(axes.begin(), cut / std::exchange(inner, cut));
  }
  return axes;
}

Shape memory_order(const Shape& strides) {
  Shape keys = strides;
  for (size_t axis = 0; axis < keys.size(); ++axis) {
    if (keys[axis] == 0) keys[axis] = axis == 0 ? INT64_MAX : keys[axis - 1];
  }
  Shape order = counting(0, std::ssize(keys));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return keys[axis]; });
  return order;
}

}  // namespace hone::graph
