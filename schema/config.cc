#include "schema/config.h"

#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace hone {

std::string to_text(const KnobValue& value) {
  const auto* number = std::get_if<int64_t>(&value);
  return number != nullptr ? std::to_string(*number) : std::get<std::string>(value);
}

std::string to_text(const Config& config) {
  std::vector<std::string> pairs;
  for (const auto& [knob, value] : config) pairs.push_back(knob + "=" + to_text(value));
  return join(pairs, " ");
}

Config parse_config(std::string_view text) {
  Config config;
  for (const std::string& pair : split_words(text)) {
    const std::vector<std::string> sides = split(pair, '=');
    if (sides.size() != 2 || sides[0].empty() || sides[1].empty()) {
      reject("'{}' is not of the form KNOB=VALUE", printable(pair));
    }
    const std::optional<int64_t> number = parse_integer(sides[1]);
    if (!config.emplace(sides[0], number ? KnobValue(*number) : KnobValue(sides[1])).second) {
      reject("the knob {} is given twice", printable(sides[0]));
    }
  }
  return config;
}

}  // namespace hone
