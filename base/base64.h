// Bytes as text, for JSON.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hone {

constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

inline std::string to_base64(std::string_view bytes) {
  std::string text;
  unsigned pending = 0;
  int bits = 0;
  for (const char byte : bytes) {
    pending = pending << 8 | static_cast<unsigned char>(byte);
    for (bits += 8; bits >= 6;) text += kBase64Digits[pending >> (bits -= 6) & 63];
  }
  if (bits > 0) text += kBase64Digits[pending << (6 - bits) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

// Empty if `text` has a letter that is no digit.
inline std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes;
  size_t pending = 0;
  int bits = 0;
  for (const char letter : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t digit = kBase64Digits.find(letter);
    if (digit == std::string_view::npos) return std::nullopt;
    pending = pending << 6 | digit;
    if ((bits += 6) >= 8) bytes += static_cast<char>(pending >> (bits -= 8));
  }
  return bytes;
}

}  // namespace hone
