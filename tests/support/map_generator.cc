// Draws maps: chains of steps of every type, on operands of every layout.
#include <algorithm>
#include <numeric>

#include "schema/ops/map.h"
#include "schema/workload_text.h"
#include "tests/support/workload_generator.h"

namespace hone::test {

// The axes are in order or shuffled, and some leave gaps.
Shape WorkloadGenerator::strides(const Shape& shape, bool may_repeat) {
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (from(0, 3) == 0) std::swap(order.front(), order[any() % order.size()]);
  Shape result(shape.size());
  int64_t next = from(0, 9) == 0 ? 2 : 1;
  for (const size_t axis : order) {
    if (shape[axis] == 1 || (may_repeat && from(0, 3) == 0)) continue;
    result[axis] = next;
    next = next * shape[axis] + (from(0, 5) == 0 ? from(1, 9) : 0);
  }
  return result;
}

std::string WorkloadGenerator::map(const Words& dtypes) {
  const Words types = dtypes.empty() ? Words{"f32",  "f32", "f32", "f32", "f32", "f32", "f16",
                                             "bf16", "s64", "s32", "s8",  "u8",  "bool"}
                                     : dtypes;
  const auto type = [&] { return parse_enum<Element>("dtype", pick(types)); };
  Map drawn{.sizes = Shape(from(1, 4))};
  for (int64_t& each : drawn.sizes) each = size(drawn.sizes.size() > 2 ? 20 : 150);
  const bool reduces = from(0, 1) == 0;
  while (drawn.is_reduced.size() < drawn.sizes.size())
    drawn.is_reduced.push_back(reduces && from(0, 1) == 0);
  for (int64_t i = from(1, 3); i > 0; --i) {
    const Element element = type();
    drawn.inputs.push_back({element, strides(drawn.sizes, true)});
  }

  const auto add = [&](const Map::Step& step) {
    drawn.steps.push_back(step);
    return drawn.values() - 1;
  };
  const auto as = [&](Element element, size_t value) {
    return drawn.element_of(value) == element ? value : add({Function::cast, element, {value}});
  };
  const auto between = [&](Function first, Function last) {
    return static_cast<Function>(from(static_cast<int64_t>(first), static_cast<int64_t>(last)));
  };
  // Each step reads the one before, so that none is idle.
  for (int64_t i = from(0, 6); i > 0; --i) {
    const Element last = drawn.element_of(drawn.values() - 1);
    const Element element = is_float(last) || last == Element::boolean ? Element::f32 : last;
    const size_t own = as(element, drawn.values() - 1);
    const size_t other =
        from(0, 3) == 0 ? add({Function::constant, element, {}, static_cast<double>(from(0, 3))})
                        : as(element, any() % drawn.values());
    const int64_t kind = from(0, reduces ? 9 : 6);
    if (kind <= 2) {
      const Function function = between(Function::add, Function::abs);
      add({function, element, {own, arity_of(function) == 2 ? other : 0}});
    } else if (kind == 3) {
      const size_t truth =
          add({between(Function::eq, Function::le), Element::boolean, {own, other}});
      if (from(0, 2) > 0) add({Function::where, element, {truth, own, other}});
    } else if (kind <= 5 && is_float(element)) {
      add({between(Function::floor, Function::atanh), element, {own}});
    } else if (kind <= 5) {
      add({between(Function::bit_and, Function::bit_xor), element, {own, other}});
    } else if (kind == 6) {
      add({Function::cast, type(), {own}});
    } else {
      const size_t reduced = add({between(Function::sum, Function::largest), element, {own}});
      if (from(0, 1) == 0) add({Function::sub, element, {own, reduced}});
    }
  }
  drawn.out_strides = strides(drawn.out_shape(), false);
  return to_text(workload_of(drawn));
}

}  // namespace hone::test
