#include "base/text.h"

#include <fmt/format.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <charconv>

namespace hone {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  const auto is_space = [](char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
  };
  for (const auto* at = text.begin();
       (at = std::find_if_not(at, text.end(), is_space)) != text.end();)
    at += words.emplace_back(at, std::find_if(at, text.end(), is_space)).size();
  return words;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i > 0) text += separator;
    text += pieces[i];
  }
  return text;
}

std::string_view trim(std::string_view text) {
  const size_t begin = text.find_first_not_of(kSpaces);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(kSpaces) + 1 - begin);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::string field_of(std::string_view text, std::string_view key) {
  for (const std::string& line : split(text, '\n')) {
    const size_t colon = line.find(':');
    if (colon != std::string::npos && trim(line.substr(0, colon)) == key) {
      return printable(trim(line.substr(colon + 1)));
    }
  }
  return "";
}

std::string printable(std::string_view text, size_t limit) {
  std::string safe(text.substr(0, limit));
  for (char& letter : safe) {
    const auto code = static_cast<unsigned char>(letter);
    if ((code < ' ' && code != '\n' && code != '\t') || code > '~') letter = '?';
  }
  return text.size() > limit ? safe + "..." : safe;
}

std::string without_tokens(std::string text) {
  constexpr std::string_view kScheme = "hone://";
  for (size_t at = 0; (at = text.find(kScheme, at)) != std::string::npos;) {
    at += kScheme.size();
    text.replace(at, text.find_first_of("@ \n", at) - at, "...");
  }
  return text;
}

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace hone
