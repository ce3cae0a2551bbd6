#include "schema/ops/fields.h"

#include <algorithm>

#include "schema/tensor.h"

namespace hone {

Fields::Fields(std::string first_word, const std::vector<std::string_view>& known,
               std::span<const std::string> pairs)
    : first_word_(std::move(first_word)) {
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == pair.size()) {
      reject("'{}' is not of the form key=value (no spaces round '=')", printable(pair));
    }
    const std::string key = pair.substr(0, equals);
    if (std::find(known.begin(), known.end(), key) == known.end()) {
      reject("unknown key '{}' for {}; the nearest known key is '{}'", printable(key), first_word_,
             nearest_word(key, known));
    }
    if (!values_.emplace(key, pair.substr(equals + 1)).second) reject("{} is given twice", key);
  }
}

std::string Fields::text(const std::string& key, const char* fallback) const {
  if (has(key)) return values_.at(key);
  if (fallback == nullptr) reject("{} needs the key {}", first_word_, key);
  return fallback;
}

std::vector<int64_t> Fields::numbers(const std::string& key) const {
  std::vector<int64_t> list;
  if (!has(key)) return list;
  for (const std::string& piece : split(text(key), 'x')) list.push_back(number_in(key, piece));
  return list;
}

int64_t Fields::number_in(const std::string& key, const std::string& piece) const {
  if (const std::optional<int64_t> value = parse_integer(piece)) return *value;
  const bool digits = !piece.empty() && piece.find_first_not_of("0123456789") == std::string::npos;
  reject("{}={} {}", key, printable(text(key)),
         digits ? "overflows" : fmt::format("needs a whole number, not '{}'", printable(piece)));
}

void add_field(std::string& text, std::string_view key, const std::string& value,
               std::string_view default_value) {
  if (value != default_value) text.append(" ").append(key).append("=").append(value);
}

void add_field(std::string& text, std::string_view key, int64_t value,
               std::string_view default_value) {
  add_field(text, key, std::to_string(value), default_value);
}

void add_list(std::string& text, std::string_view key, const std::vector<int64_t>& values) {
  if (!values.empty()) add_field(text, key, shape_text(values));
}

}  // namespace hone
