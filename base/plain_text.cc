#include "base/plain_text.h"

#include <array>

namespace hone {
namespace {

// What Hone reads is ASCII. These are what editors and word processors put in its place, in UTF-8.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kLookalikes = {{
    {"\r\n", "\n"},
    {"\r", "\n"},
    {"\x1a", ""},          // The end-of-file mark of DOS.
    {"\xef\xbb\xbf", ""},  // A byte-order mark.
    {"\xe2\x80\x8b", ""},  // A space of no width.
    {"\xc2\xa0", " "},     // A space that does not break.
    {"\xc3\x97", "x"},     // A multiplication sign.
}};

// Characters outside the basic plane come out as two bad ones, which only a comment can hold.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::string text;
  const auto put = [&](unsigned byte) { text += static_cast<char>(byte); };
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const unsigned high = static_cast<unsigned char>(bytes[big_endian ? i : i + 1]);
    const unsigned code = high << 8 | static_cast<unsigned char>(bytes[big_endian ? i + 1 : i]);
    if (code >= 0x800) put(0xe0 | code >> 12);
    if (code >= 0x80) put((code >= 0x800 ? 0x80 : 0xc0) | (code >> 6 & 0x3f));
    put(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
  }
  return text;
}

}  // namespace

std::string plain_text(std::string_view bytes) {
  const bool big_endian = bytes.starts_with("\xfe\xff") || (bytes.size() > 1 && bytes[0] == '\0');
  const bool little_endian =
      bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[1] == '\0');
  const std::string text =
      big_endian || little_endian ? from_utf16(bytes, big_endian) : std::string(bytes);
  std::string plain;
  for (std::string_view rest = text; !rest.empty();) {
    std::pair<std::string_view, std::string_view> change = {rest.substr(0, 1), rest.substr(0, 1)};
    for (const auto& lookalike : kLookalikes) {
      if (!rest.starts_with(lookalike.first)) continue;
      change = lookalike;
      break;
    }
    plain += change.second;
    rest.remove_prefix(change.first.size());
  }
  return plain;
}

}  // namespace hone
