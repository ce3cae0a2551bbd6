#include "schema/job_name.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace hone {
namespace {

constexpr size_t kMostJobNameBytes = 200;
// This leaves room for the number of other inputs.
constexpr size_t kMostFirstInputBytes = 160;

// In UTF-8, the controls beyond ASCII are 0xc2 and then a byte below 0xa0.
bool is_line_of_utf8(std::string_view text) {
  unsigned char before = 0;
  for (const unsigned char byte : text) {
    if (byte < ' ' || byte == 0x7f || (before == 0xc2 && byte < 0xa0)) return false;
    before = byte;
  }
  using Json = nlohmann::json;
  const Json json = text;
  return json.dump(-1, ' ', false, Json::error_handler_t::ignore) ==
         json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

void validate_job_name(std::string_view name) {
  if (trim(name).empty() || name.size() > kMostJobNameBytes || !is_line_of_utf8(name))
    reject("a job's name must be one line of UTF-8, of 1 to {} bytes", kMostJobNameBytes);
}

std::string default_job_name(std::string_view first, size_t inputs) {
  std::string name = join(split_words(first), " ");
  if (name.size() > kMostFirstInputBytes || !is_line_of_utf8(name))
    name = printable(name, kMostFirstInputBytes);
  if (name.empty()) name = "?";
  return inputs > 1 ? fmt::format("{} and {} more", name, inputs - 1) : name;
}

}  // namespace hone
