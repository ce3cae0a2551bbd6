// A map's text, such as that of a softmax:
//
//   map size=8x100 over=1 a=f32 expr=largest:a/sub:a:t0/exp:t1/sum:t2/div:t2:t3
#include <algorithm>
#include <charconv>
#include <cmath>

#include "schema/ops/map/parts.h"

namespace hone {
namespace {

constexpr auto kInputKeys = words("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l");
static_assert(kInputKeys.size() == Map::kMostInputs);

// An axis of size 1 has no stride to speak of.
Shape parse_strides(const Fields& fields, const std::string& key, const std::string& text,
                    const Shape& shape) {
  if (text.empty()) return map_strides(shape);
  Shape strides;
  for (const std::string& piece : split(text, 'x')) strides.push_back(fields.number_in(key, piece));
  if (strides.size() != shape.size())
    reject("{} has {} strides, but size has {} axes", key, strides.size(), shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    strides[axis] = shape[axis] == 1 ? 0 : strides[axis];
  return strides;
}

std::optional<size_t> value_named(const std::string& word, const Map& map) {
  const auto input = static_cast<size_t>(std::ranges::find(kInputKeys, word) - kInputKeys.begin());
  if (input < map.inputs.size()) return input;
  const int64_t step = word.starts_with('t') ? parse_integer(word.substr(1)).value_or(-1) : -1;
  if (step < 0 || step >= std::ssize(map.steps)) return std::nullopt;
  return map.inputs.size() + step;
}

double parse_constant(const std::string& word, Element element) {
  double number = 0;
  const auto [rest, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || *rest != '\0')
    reject("expr has '{}', which is no input, earlier step or number", printable(word));
  if (std::isnan(number)) return NAN;
  return is_float(element) ? nearest_in(element, number) : number + 0.0;
}

// A type's name casts a value, or makes a constant of a number.
Map::Step parse_step(const std::string& text, const Map& map) {
  const std::vector<std::string> parts = split(text, ':');
  const bool names_type = std::ranges::count(names_of(Element{}), parts[0]) > 0;
  Map::Step step{names_type ? Function::cast : parse_enum<Function>("a step of expr", parts[0])};
  const size_t arity = arity_of(step.function);
  if (!names_type && step.function <= Function::cast)
    reject("in expr, a type's name makes a constant or a cast, as in f32:1 or f32:a");
  if (parts.size() != arity + 1)
    reject("in expr, {} takes {} values, not {}", parts[0], arity, parts.size() - 1);
  if (names_type) step.element = parse_enum<Element>("expr", parts[0]);
  if (names_type && !value_named(parts[1], map))
    return {Function::constant, step.element, {}, parse_constant(parts[1], step.element)};
  for (size_t i = 0; i < arity; ++i) {
    const std::optional<size_t> value = value_named(parts[i + 1], map);
    if (!value) reject("expr has '{}', which is no input or earlier step", printable(parts[i + 1]));
    step.operands[i] = *value;
  }
  if (!names_type) {
    step.element =
        is_comparison(step.function) ? Element::boolean : map.element_of(step.operands[arity - 1]);
  }
  return step;
}

std::string step_text(const Map::Step& step, const Map& map) {
  std::string text = step.function <= Function::cast ? name(step.element) : name(step.function);
  if (step.function == Function::constant) {
    return is_float(step.element) ? fmt::format("{}:{}", text, static_cast<float>(step.number))
                                  : fmt::format("{}:{}", text, to_integer(step.number));
  }
  for (size_t i = 0; i < arity_of(step.function); ++i) {
    const size_t value = step.operands[i];
    if (value < map.inputs.size()) {
      text.append(":").append(kInputKeys[value]);
    } else {
      text.append(":t").append(std::to_string(value - map.inputs.size()));
    }
  }
  return text;
}

}  // namespace

std::vector<std::string_view> map_keys() {
  std::vector<std::string_view> keys = {"size", "over", "expr", "out"};
  keys.insert(keys.end(), kInputKeys.begin(), kInputKeys.end());
  return keys;
}

Map parse_map(const Fields& fields) {
  fields.text("size");
  Map map{.sizes = fields.numbers("size")};
  map.is_reduced.resize(map.sizes.size());
  for (const int64_t axis : fields.numbers("over")) {
    if (axis < 0 || axis >= std::ssize(map.sizes))
      reject("over={} is not among the axes of size, which count from 0", axis);
    map.is_reduced[axis] = true;
  }
  for (size_t i = 0; i < kInputKeys.size(); ++i) {
    const std::string key(kInputKeys[i]);
    if (!fields.has(key)) continue;
    if (i > map.inputs.size())
      reject("the input {} is given, but not {}", key, kInputKeys[map.inputs.size()]);
    const std::string text = fields.text(key);
    const size_t colon = std::min(text.find(':'), text.size());
    map.inputs.push_back(
        {parse_enum<Element>(key, text.substr(0, colon)),
         parse_strides(fields, key, text.substr(std::min(colon + 1, text.size())), map.sizes)});
  }
  if (fields.has("expr") || map.inputs.size() != 1) {
    for (const std::string& step : split(fields.text("expr"), '/'))
      map.steps.push_back(parse_step(step, map));
  }
  map.out_strides = parse_strides(fields, "out", fields.text("out", ""), map.out_shape());
  return map;
}

std::string map_text(const Workload& workload) {
  const auto& map = workload.get<Map>();
  const auto has_range = [&](std::string_view key) {
    return std::ranges::any_of(
        workload.least, [&](const auto& entry) { return split(entry.first, '.')[0] == key; });
  };
  std::string text = "map";
  add_list(text, "size", map.sizes);
  Shape over;
  for (int64_t axis = 0; axis < std::ssize(map.sizes); ++axis) {
    if (map.is_reduced[axis]) over.push_back(axis);
  }
  add_list(text, "over", over);
  for (size_t i = 0; i < map.inputs.size(); ++i) {
    const auto& [element, strides] = map.inputs[i];
    add_field(text, kInputKeys[i], element, Element::b1);
    if (strides != map_strides(map.sizes) || has_range(kInputKeys[i]))
      text.append(":").append(shape_text(strides));
  }
  std::vector<std::string> steps(map.steps.size());
  std::ranges::transform(map.steps, steps.begin(),
                         [&](const Map::Step& step) { return step_text(step, map); });
  add_field(text, "expr", join(steps, "/"));
  if (map.out_strides != map_strides(map.out_shape()) || has_range("out"))
    add_list(text, "out", map.out_strides);
  return text;
}

}  // namespace hone
