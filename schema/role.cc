#include "schema/role.h"

#include "base/error.h"
#include "base/text.h"

namespace hone {
namespace {

constexpr const char* kDigits = "0123456789";

}  // namespace

Role parse_role(std::string_view word) {
  if (word.empty() || word.size() > Role::kMostLetters ||
      word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") != std::string_view::npos)
    reject("role={} must have up to {} small letters, digits and _", printable(word),
           Role::kMostLetters);
  return Role(word);
}

bool is_quantisation(Role role) {
  const std::string_view word = role.c_str();
  return word.ends_with("_scale") || word.ends_with("_zero_point") || word.starts_with("min_") ||
         word.starts_with("max_");
}

Role argument_role(size_t position, bool is_written) {
  return Role(fmt::format("{}{}", is_written ? "written" : "read", position));
}

bool is_argument(Role role) {
  const std::string_view word = role.c_str();
  const std::string_view stem = word.substr(0, word.find_first_of(kDigits));
  return stem != word && (stem == "read" || stem == "written");
}

size_t position_of(Role argument) {
  const std::string word = name(argument);
  return std::stoul(word.substr(word.find_first_of(kDigits)));
}

}  // namespace hone
