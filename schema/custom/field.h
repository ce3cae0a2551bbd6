// A part of a T1 document that knows where it is, so that every error can say so.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "base/enum_names.h"
#include "schema/custom/expression.h"

namespace hone::custom {

// Comments are allowed. Rejects bad syntax with its line and column.
nlohmann::json parse_document(std::string_view text);

// The document must outlive it.
class Field {
 public:
  explicit Field(const nlohmann::json& json, std::string place = "")
      : json_(&json), place_(std::move(place)) {}

  const nlohmann::json& json() const { return *json_; }
  const std::string& place() const { return place_; }

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    reject("{}: {}", place_.empty() ? "the document" : place_,
           fmt::format(format, std::forward<Args>(args)...));
  }

  // A null counts as missing.
  std::optional<Field> find(const std::string& key) const;
  Field at(const std::string& key) const;
  // Lists the items of the array under `key`, or none if that is missing.
  std::vector<Field> items(const std::string& key, size_t most) const;

  std::string text() const;
  std::string text(const std::string& key, const std::string& fallback) const;
  std::string identifier() const;
  // A number, a bool or a string as it stands.
  Value value() const;
  // Reads a string, or JSON that means the same in Python.
  Expression expression(const std::vector<std::string>& variables) const;

  template <NamedEnum E>
  E word() const {
    const auto names = names_of(E{});
    for (size_t i = 0; i < names.size(); ++i) {
      if (to_lower(names[i]) == to_lower(text())) return static_cast<E>(i);
    }
    refuse("Hone takes {} here, not '{}'", join({names.begin(), names.end()}, ", "),
           printable(text()));
  }

 private:
  const nlohmann::json* json_;
  std::string place_;
};

}  // namespace hone::custom
