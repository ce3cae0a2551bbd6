#include "schema/ops/map.h"

#include <algorithm>
#include <cmath>

#include "schema/ops/map/parts.h"
#include "schema/strides.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

// Halves are only stored, chosen and cast. Arithmetic on them goes through f32.
bool takes(Function function, Element element) {
  if (function == Function::cast || function == Function::where) return true;
  if (is_float(element)) return element == Element::f32 && !is_logic(function);
  if (element == Element::boolean) return is_logic(function) || function == Function::eq;
  return !is_for_floats(function);
}

void check_step(const Map& map, size_t value) {
  const Map::Step& step = *map.step_of(value);
  const Function function = step.function;
  const size_t number = value - map.inputs.size();
  if (step.element == Element::b1) reject("a map takes any type but b1");
  if (function == Function::constant) {
    const bool fits = is_float(step.element) || std::abs(step.number) <= kLargestExactInteger;
    if (!fits || (nearest_in(step.element, step.number) != step.number &&
                  !(is_float(step.element) && std::isnan(step.number))))
      reject("expr has the constant {}, which {} does not hold", step.number, name(step.element));
    return;
  }
  const size_t arity = arity_of(function);
  for (size_t i = 0; i < arity; ++i) {
    if (step.operands[i] >= value) reject("in expr, t{} reads a step that comes later", number);
  }
  const Element last = map.element_of(step.operands[arity - 1]);
  const bool agrees = arity == 1 || map.element_of(step.operands[arity - 2]) == last;
  const bool chooses =
      function != Function::where || map.element_of(step.operands[0]) == Element::boolean;
  const Element result = function == Function::cast ? step.element
                         : is_comparison(function)  ? Element::boolean
                                                    : last;
  if (!takes(function, last) || !agrees || !chooses || result != step.element)
    reject("in expr, {} does not take the types that t{} gives it", name(function), number);
}

void check_map_strides(std::string_view key, const Shape& shape, const Shape& strides) {
  if (strides.size() != shape.size())
    reject("{} has {} strides, but size has {} axes", key, strides.size(), shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    check_range(key, strides[axis], 0, shape[axis] == 1 ? 0 : kMaxTensorBytes);
}

Tensor map_operand(Role role, Element element, Shape shape, const Shape& strides) {
  const Use use = role == Role::output ? Use::output : Use::input;
  for (size_t axis = 0; use == Use::input && axis < shape.size(); ++axis)
    shape[axis] = strides[axis] == 0 ? 1 : shape[axis];
  const bool is_dense = strides == map_strides(shape);
  return {role, element, std::move(shape), use, {}, 0, is_dense ? Shape{} : strides};
}

class MapOperator final : public Operator {
 public:
  std::vector<std::string_view> words() const override { return {"map"}; }
  std::vector<std::string_view> keys() const override { return map_keys(); }
  Workload parse(const Fields& fields) const override { return workload_of(parse_map(fields)); }
  std::string text(const Workload& workload) const override { return map_text(workload); }

  std::vector<std::string_view> ranged_keys() const override {
    std::vector<std::string_view> keys = map_keys();
    std::erase_if(keys, [](std::string_view key) { return key == "over" || key == "expr"; });
    return keys;
  }
  std::vector<Adjustable> adjustables(Attributes& attributes) const override {
    Map& map = *attributes.as<Map>();
    std::vector<Adjustable> all;
    const auto add = [&](std::string_view key, Shape& list, int64_t period) {
      for (size_t axis = 0; axis < list.size(); ++axis)
        all.push_back({entry_name(key, axis), &list[axis], period});
    };
    add("size", map.sizes, kPeriodOfTiles);
    for (size_t i = 0; i < map.inputs.size(); ++i)
      add(name(Map::role_of(i)), map.inputs[i].strides, 0);
    add("out", map.out_strides, 0);
    return all;
  }
  void tidy(Attributes& attributes) const override {
    Map& map = *attributes.as<Map>();
    for (size_t axis = 0; axis < map.sizes.size(); ++axis) {
      if (map.sizes[axis] != 1) continue;
      map.out_strides[axis] = 0;
      for (Map::Operand& input : map.inputs) input.strides[axis] = 0;
    }
  }

  void validate(const Workload& workload) const override {
    const auto& map = workload.get<Map>();
    check_range("the axes of size", std::ssize(map.sizes), 1, Map::kMostAxes);
    check_range("the inputs", std::ssize(map.inputs), 0, Map::kMostInputs);
    check_range("the steps of expr", std::ssize(map.steps), map.inputs.empty() ? 1 : 0,
                Map::kMostSteps);
    double elements = 1;
    for (const int64_t size : map.sizes) {
      check_range("size", size, 1, kMaxTensorBytes);
      elements *= static_cast<double>(size);
    }
    if (elements > kMaxTensorBytes) reject("size has over {} elements", kMaxTensorBytes);
    for (size_t i = 0; i < map.inputs.size(); ++i) {
      if (map.inputs[i].element == Element::b1) reject("a map takes any type but b1");
      check_map_strides(name(Map::role_of(i)), map.sizes, map.inputs[i].strides);
    }
    for (size_t value = map.inputs.size(); value < map.values(); ++value) check_step(map, value);
    const bool reduces = std::ranges::any_of(map.steps, is_reduction, &Map::Step::function);
    if (reduces != (std::ranges::count(map.is_reduced, true) > 0))
      reject("over and a reduction in expr go together");
    check_map_strides("out", map.out_shape(), map.out_strides);
    for (const auto& [key, least] : workload.least) check_range(key, least, 1, kMaxTensorBytes);
    check_memory_and_work(workload, [&] { return elements; });
  }

  std::vector<Tensor> operands(const Workload& workload) const override {
    const auto& map = workload.get<Map>();
    std::vector<Tensor> tensors;
    tensors.reserve(map.inputs.size() + 1);
    for (const Map::Operand& input : map.inputs) {
      tensors.push_back(
          map_operand(Map::role_of(tensors.size()), input.element, map.sizes, input.strides));
    }
    tensors.push_back(map_operand(Role::output, workload.out, map.out_shape(), map.out_strides));
    return tensors;
  }

  int64_t steps(const Workload& workload) const override {
    const auto& map = workload.get<Map>();
    return Tensor{.shape = map.sizes}.elements() * std::max<int64_t>(std::ssize(map.steps), 1);
  }

  double distance(const Workload& first, const Workload& second) const override {
    const auto& a = first.get<Map>();
    const auto& b = second.get<Map>();
    if (a.is_reduced != b.is_reduced || a.steps != b.steps) return HUGE_VAL;
    double sum = 0;
    for (size_t axis = 0; axis < a.sizes.size(); ++axis)
      sum += doublings(a.sizes[axis], b.sizes[axis]);
    return sum;
  }

  void evaluate(const Workload& workload, const TensorViews& inputs,
                const TakeOutputs& take) const override {
    evaluate_map(workload.get<Map>(), inputs, take);
  }

  double allowed_roundings(const Workload&) const override { return 0; }
  bool bounds_each_output() const override { return true; }
  int test_sets(const Workload&) const override { return 2; }

  TensorValues test_values(const Workload& workload, int set, uint64_t seed) const override {
    TensorValues values;
    for (const Tensor& tensor : operands(workload)) {
      if (tensor.use == Use::output) continue;
      const uint64_t own = seed * Map::kMostInputs + values.size();
      values[tensor.role] = map_test_values(workload.get<Map>(), tensor, set, own);
    }
    return values;
  }
};

}  // namespace

const Operator& Map::op() {
  static const MapOperator map;
  return map;
}

const Map::Step* Map::step_of(size_t value) const {
  return value < inputs.size() ? nullptr : &steps.at(value - inputs.size());
}

Element Map::element_of(size_t value) const {
  return value < inputs.size() ? inputs[value].element : step_of(value)->element;
}

std::vector<bool> Map::varying() const {
  std::vector<bool> varies;
  for (const Operand& input : inputs) {
    bool own = false;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      own |= is_reduced[axis] && input.strides.at(axis) != 0;
    varies.push_back(own);
  }
  for (const Step& step : steps) {
    bool own = false;
    for (size_t i = 0; !is_reduction(step.function) && i < arity_of(step.function); ++i)
      own |= varies.at(step.operands[i]);
    varies.push_back(own);
  }
  return varies;
}

int64_t Map::reduced_elements() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) count *= is_reduced[axis] ? sizes[axis] : 1;
  return count;
}

Shape Map::out_shape() const {
  Shape shape = sizes;
  const bool varies = varying().back();
  for (size_t axis = 0; !varies && axis < shape.size(); ++axis)
    shape[axis] = is_reduced[axis] ? 1 : shape[axis];
  return shape;
}

Role Map::role_of(size_t input) { return Role(std::string(1, static_cast<char>('a' + input))); }

Shape map_strides(const Shape& shape) {
  Shape strides = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides[axis] = shape[axis] == 1 ? 0 : strides[axis];
  return strides;
}

Workload workload_of(Map map) {
  const Element out = map.element_of(map.values() - 1);
  return {.attributes = std::move(map), .out = out};
}

}  // namespace hone
