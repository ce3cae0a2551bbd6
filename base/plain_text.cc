#include "base/plain_text.h"

#include <iconv.h>

#include <boost/algorithm/string/replace.hpp>
#include <memory>

#include "base/error.h"

namespace hone {
namespace {

using namespace std::string_view_literals;

// UTF-32 goes first, since one of its marks starts with one of UTF-16's.
constexpr std::pair<std::string_view, const char*> kByteOrderMarks[] = {
    {"\xff\xfe\0\0"sv, "UTF-32"},
    {"\0\0\xfe\xff"sv, "UTF-32"},
    {"\xff\xfe", "UTF-16"},
    {"\xfe\xff", "UTF-16"}};

// What Hone reads is ASCII. These are what editors and word processors put in its place, in UTF-8.
// A custom kernel's digest is taken after these changes, so a new entry would rename such kernels.
constexpr std::pair<std::string_view, std::string_view> kLookalikes[] = {
    {"\r\n", "\n"},        // The line end of Windows.
    {"\r", "\n"},          // Old Macs end their lines so.
    {"\x1a", ""},          // The end-of-file mark of DOS.
    {"\xef\xbb\xbf", ""},  // A byte-order mark.
    {"\xe2\x80\x8b", ""},  // A space of no width.
    {"\xc2\xa0", " "},     // A space that does not break.
    {"\xc3\x97", "x"},     // A multiplication sign.
};

std::string to_utf8(std::string_view bytes, const char* encoding, const std::string& origin) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1)
    fail_errno(fmt::format("cannot convert {} from {}", origin, encoding));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text(2 * bytes.size(), '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  if (iconv(converter.get(), &from, &unread, &to, &room) == static_cast<size_t>(-1)) {
    reject("{} has the byte-order mark of {}, but is damaged or cut short at byte {}", origin,
           encoding, bytes.size() - unread);
  }
  text.resize(text.size() - room);
  return text;
}

std::string decoded(std::string_view bytes, const std::string& origin) {
  for (const auto& [mark, encoding] : kByteOrderMarks) {
    if (bytes.starts_with(mark)) return to_utf8(bytes, encoding, origin);
  }
  return std::string(bytes);
}

}  // namespace

std::string plain_text(std::string_view bytes, const std::string& origin) {
  std::string text = decoded(bytes, origin);
  for (const auto& [lookalike, plain] : kLookalikes) boost::replace_all(text, lookalike, plain);
  return text;
}

}  // namespace hone
