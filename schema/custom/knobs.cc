// A T1 document's ConfigurationSpace.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "base/spelling.h"
#include "schema/custom/sections.h"

namespace hone::custom {
namespace {

constexpr size_t kMostKnobs = 64;
constexpr size_t kMostValues = 4096;
constexpr size_t kMostConditions = 256;
constexpr size_t kLongestWord = 200;

enum class KnobType { integer, natural, real, truth, word };
constexpr auto names_of(KnobType) { return words("int", "uint", "float", "bool", "string"); }

std::optional<double> real_in(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

// A Config's text parts at spaces and '='. A word that looks like a number gets quotes.
KnobValue label_of(const Value& value) {
  if (value.integer() != nullptr) return *value.integer();
  std::string label;
  for (const char letter : to_text(value)) {
    const bool parts = letter == ' ' || letter == '=' || letter == '%' || letter == '\'';
    label += parts ? fmt::format("%{:02X}", int{letter}) : std::string(1, letter);
  }
  return label.empty() || (value.word() != nullptr && real_in(label)) || parse_integer(label)
             ? "'" + label + "'"
             : label;
}

// Files also give numbers in quotes, as in ["16", "32"].
Value unquoted(const Value& value) {
  if (value.word() == nullptr) return value;
  if (const std::optional<int64_t> whole = parse_integer(*value.word())) return {*whole};
  if (const std::optional<double> real = real_in(*value.word())) return {*real};
  return value;
}

Value typed(const Value& given, KnobType type, const Field& where) {
  Value value = type == KnobType::word ? given : unquoted(given);
  if (type == KnobType::word && value.word() != nullptr) {
    const std::string& word = *value.word();
    if (word.size() > kLongestWord ||
        std::ranges::any_of(word, [](char c) { return c < ' ' || c > '~' || c == '\\'; }))
      where.refuse("'{}' is not a line of up to {} letters", printable(word), kLongestWord);
    return value;
  }
  if (type != KnobType::word && value.is_number() && std::abs(value.as_number()) < HUGE_VAL) {
    const long double number = value.as_number();
    if (type == KnobType::real) return {static_cast<double>(number)};
    const bool fits =
        (type == KnobType::integer || number >= 0) && (type != KnobType::truth || number <= 1);
    if (fits && number == std::trunc(number) && std::abs(number) < 0x1p63L)
      return {truncated(value)};
  }
  where.refuse("'{}' is not of the Type {}", printable(to_text(value)), name(type));
}

// Kernel Tuner takes a default that is not among the values, so the closest number stands for it.
size_t closest_rank(const Parameter& knob, const Value& wanted) {
  const auto gap = [&](const Value& value) -> long double {
    if (value.is_number() && wanted.is_number())
      return std::abs(value.as_number() - wanted.as_number());
    return to_text(value) == to_text(wanted) ? 0 : 1;
  };
  return std::ranges::min_element(knob.values, {}, gap) - knob.values.begin();
}

Parameter read_knob(const Field& field, const Definition& definition, Steps& steps) {
  Parameter knob{field.at("Name").identifier()};
  if (std::ranges::count(variables_of(definition), knob.name) > 0)
    field.at("Name").refuse("the name {} is taken", knob.name);
  const Field listed = field.at("Values");
  const auto type = field.at("Type").word<KnobType>();
  Value all = listed.expression({"ProblemSize"}).evaluate({&definition.problem_size, 1}, steps);
  if (!all.is_list()) all = list_of({all});
  if (all.as_list().empty()) listed.refuse("the space is empty, since {} has no values", knob.name);
  if (all.as_list().size() > kMostValues) listed.refuse("it has more than {} values", kMostValues);
  std::set<KnobValue> seen;
  for (const Value& each : all.as_list()) {
    Value value = typed(each, type, listed);
    if (seen.insert(label_of(value)).second) knob.values.push_back(std::move(value));
  }
  std::optional<Field> usual = field.find("Default");
  // Some files wrap it in a list.
  if (usual && usual->json().is_array() && usual->json().size() == 1 && !usual->json()[0].is_null())
    usual = field.items("Default", 1)[0];
  const Value wanted = usual && usual->json().is_primitive() ? usual->value() : knob.values[0];
  if (type != KnobType::word) std::ranges::sort(knob.values, {}, &Value::as_number);
  std::ranges::transform(knob.values, std::back_inserter(knob.labels), label_of);
  knob.default_rank = closest_rank(knob, wanted);
  return knob;
}

const Parameter& knob_named(const std::string& name, const Definition& definition,
                            const Field& where) {
  std::vector<std::string_view> known;
  for (const Parameter& knob : definition.knobs) {
    if (knob.name == name) return knob;
    known.push_back(knob.name);
  }
  where.refuse("there is no knob '{}'; {}", printable(name), suggestion(name, known));
}

Config read_trusted(const Field& field, const Definition& definition) {
  if (!field.json().is_object()) field.refuse("this must be an object of knobs and their values");
  Config config;
  for (const auto& entry : field.json().items()) {
    const Parameter& knob = knob_named(entry.key(), definition, field);
    const Field given = field.at(knob.name);
    const size_t rank = closest_rank(knob, given.value());
    Steps steps(Expression::kMostSteps);
    if (!operate(Operation::equal, knob.values[rank], given.value(), steps).is_true())
      given.refuse("'{}' is not among the knob's Values", printable(to_text(given.value())));
    config[knob.name] = knob.labels[rank];
  }
  return config;
}

}  // namespace

Value value_of(const KnobValue& label) {
  if (const auto* whole = std::get_if<int64_t>(&label)) return {*whole};
  const auto& text = std::get<std::string>(label);
  if (const std::optional<double> real = real_in(text)) return {*real};
  std::string word;
  for (const char* at = text.c_str(); *at != '\0'; ++at) {
    char letter = *at;
    if (letter == '\'') continue;
    if (letter == '%' && at[1] != '\0') at = std::from_chars(at + 1, at + 3, letter, 16).ptr - 1;
    word += letter;
  }
  return {word};
}

std::vector<std::string> variables_of(const Definition& definition) {
  std::vector<std::string> names = {"ProblemSize"};
  for (const Parameter& knob : definition.knobs) names.push_back(knob.name);
  return names;
}

void read_space(const Field& space, const Field& kernel, Definition& definition) {
  Steps steps(Expression::kMostSteps);
  for (const Field& field : space.items("TuningParameters", kMostKnobs))
    definition.knobs.push_back(read_knob(field, definition, steps));
  if (definition.knobs.empty()) space.refuse("it has no TuningParameters");
  const std::vector<std::string> variables = variables_of(definition);
  for (const Field& field : space.items("Conditions", kMostConditions)) {
    definition.conditions.push_back(field.at("Expression").expression(variables));
    // Files list these loosely, so what the expression names is what counts.
    for (const Field& listed : field.items("Parameters", SIZE_MAX)) {
      if (listed.text() != variables[0]) knob_named(listed.text(), definition, listed);
    }
  }
  if (const std::optional<Field> trusted = kernel.find("ReferenceConfig"))
    definition.trusted = read_trusted(*trusted, definition);
}

}  // namespace hone::custom
