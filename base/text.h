// Small string operations that the parsers and the error messages share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

// Keeps empty pieces: "a,,b" has three.
std::vector<std::string> split(std::string_view text, char separator);
std::vector<std::string> split_words(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);

// The result is empty unless all of `text` is a decimal integer that fits.
std::optional<int64_t> parse_integer(std::string_view text);

// The first value of `key` in a text of "key : value" lines, made printable; or empty.
std::string field_of(std::string_view text, std::string_view key);

// `text` made safe for a message, JSON or a proto: at most `limit` bytes of printable ASCII, tabs
// and newlines, with "..." after a cut.
std::string printable(std::string_view text, size_t limit = 80);

// Takes the token out of each join string, for a message that may repeat an argument.
std::string without_tokens(std::string text);

// A 128-bit digest in hexadecimal, the same on every machine and in every release.
std::string digest(std::string_view bytes);

}  // namespace hone
