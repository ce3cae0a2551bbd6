#include "schema/ops/fields.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/spelling.h"
#include "schema/tensor.h"

namespace hone {
namespace {

// A map's input has its type before its strides.
size_t start_of_list(std::string_view value) {
  return std::isalpha(static_cast<unsigned char>(value[0])) != 0 ? value.find(':') + 1 : 0;
}

// Each key is followed by what other frameworks call it. Of two that share a word, the first that
// an operator has is meant.
constexpr std::pair<std::string_view, std::string_view> kForeignKeys[] = {
    {"filter", "kernel kernel_size kernel_shape ksize window pool_size kh kw r s"},
    {"batch", "batch_size mb bs"},
    {"n", "batch batch_size mb bs"},
    {"c", "channels in_channels input_channels cin ic"},
    {"k", "out_channels output_channels filters cout oc"},
    {"in", "size shape image height width h w hw ih iw"},
    {"groups", "g"},
    {"dtype", "type precision"},
    {"layout", "format data_format"},
    {"epilogue", "activation act bias relu"},
    {"a", "transa trans_a"},
    {"b", "transb trans_b"},
    {"heads", "num_heads"},
    {"dim", "head_dim head_size d"},
    {"q", "seq seq_len"},
    {"mask", "causal is_causal"},
};

std::string_view translated_key(std::string_view key, const std::vector<std::string_view>& known) {
  for (const auto& [own, foreign] : kForeignKeys) {
    if (std::ranges::count(known, own) > 0 && std::ranges::count(split_words(foreign), key) > 0)
      return own;
  }
  return key;
}

}  // namespace

Fields::Fields(std::string first_word, const std::vector<std::string_view>& known,
               std::span<const std::string> pairs, const std::vector<std::string_view>& ranged)
    : first_word_(std::move(first_word)) {
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == pair.size()) {
      reject("'{}' is not of the form key=value (no spaces round '=')", printable(pair));
    }
    const std::string key = pair.substr(0, equals);
    if (std::find(known.begin(), known.end(), key) == known.end()) {
      reject("unknown key '{}' for {}; {}", printable(key), first_word_,
             suggestion(translated_key(key, known), known));
    }
    if (!values_.emplace(key, pair.substr(equals + 1)).second) reject("{} is given twice", key);
    if (std::ranges::count(ranged, key) > 0) take_ranges(key);
  }
}

void Fields::take_ranges(const std::string& key) {
  const std::string whole = values_.at(key);
  const size_t start = start_of_list(whole);
  std::vector<std::string> pieces = split(whole.substr(start), 'x');
  for (size_t place = 0; place < pieces.size(); ++place) {
    const std::vector<std::string> ends = split(pieces[place], ':');
    if (ends.size() == 1) continue;
    const std::optional<int64_t> low = parse_integer(ends.front());
    const std::optional<int64_t> high = parse_integer(ends.back());
    if (ends.size() > 2 || !low || !high)
      reject("{}={} is not a range of the form LOW:HIGH", key, printable(whole));
    if (*low > *high) reject("{}={} has its low end above its high end", key, printable(whole));
    if (*low < *high) least_[entry_name(key, place)] = *low;
    pieces[place] = ends.back();
  }
  values_[key] = whole.substr(0, start) + join(pieces, "x");
}

float Fields::real(const std::string& key, float fallback) const {
  if (!has(key)) return fallback;
  const std::string word = text(key);
  float number = 0;
  const auto [rest, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || *rest != '\0' || std::isnan(number))
    reject("{}={} needs a number that float32 holds", key, printable(word));
  return number;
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
  if (piece.find(':') != std::string::npos)
    reject("{}={} cannot be a range in {}", key, printable(text(key)), first_word_);
  const bool digits = !piece.empty() && piece.find_first_not_of("0123456789") == std::string::npos;
  reject("{}={} {}", key, printable(text(key)),
         digits ? "overflows" : fmt::format("needs a whole number, not '{}'", printable(piece)));
}

std::string entry_name(std::string_view key, size_t place) {
  return place == 0 ? std::string(key) : fmt::format("{}.{}", key, place);
}

void insert_least(std::string& text, const std::string& name, int64_t least) {
  const std::vector<std::string> parts = split(name, '.');
  size_t at = text.find(fmt::format(" {}=", parts[0])) + parts[0].size() + 2;
  at += start_of_list(std::string_view(text).substr(at));
  for (int64_t place = parts.size() > 1 ? std::stoll(parts[1]) : 0; place > 0; --place)
    at = text.find('x', at) + 1;
  text.insert(at, fmt::format("{}:", least));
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
