// The words by which enumerators appear in text, JSON and the database. An enum takes part by
// declaring, in its own namespace, `constexpr auto names_of(E)` that lists them in order.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace hone {

template <class... Words>
constexpr auto words(Words... each) {
  return std::array<std::string_view, sizeof...(Words)>{each...};
}

template <class E>
concept NamedEnum = requires(E value) {
  names_of(value);
};

template <NamedEnum E>
std::string name(E value) {
  return std::string(names_of(value).at(static_cast<size_t>(value)));
}

// `key` says in the error what the word was given for.
template <NamedEnum E>
E parse_enum(std::string_view key, std::string_view word) {
  const auto names = names_of(E{});
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == word) return static_cast<E>(i);
  }
  reject("{}={} is not one of {}", key, printable(word),
         join(std::vector<std::string>(names.begin(), names.end()), ", "));
}

}  // namespace hone
