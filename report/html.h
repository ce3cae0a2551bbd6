// Markup that is safe by its type. It can only be made from a literal, and whatever is filled into
// that literal is escaped unless it is markup already.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace hone {

class Html {
 public:
  class Literal {
   public:
    consteval Literal(const char* text) : text_(text) {}  // NOLINT(google-explicit-constructor)
    const char* text() const { return text_; }

   private:
    const char* text_;
  };

  Html() = default;
  // Attributes in `markup` have double quotes.
  template <class... Values>
  explicit Html(Literal markup, const Values&... values)
      : text_(fmt::format(fmt::runtime(markup.text()), filled(values)...)) {}

  Html& operator+=(const Html& more) {
    text_ += more.text_;
    return *this;
  }
  const std::string& text() const { return text_; }

  // A whole page, which needs no other file. With `live`, a browser loads it again now and then.
  static std::string document(std::string_view title, const Html& body, bool live = false);

 private:
  static std::string escaped(std::string_view text);

  template <class Value>
  static auto filled(const Value& value) {
    if constexpr (std::is_same_v<Value, Html>) {
      return value.text_;
    } else if constexpr (std::is_arithmetic_v<Value>) {
      return value;
    } else {
      return escaped(value);
    }
  }

  std::string text_;
};

// The result suits a URL's query.
std::string percent_encoded(std::string_view text);

class HtmlTable {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit HtmlTable(std::vector<std::string_view> headings) : headings_(std::move(headings)) {}

  template <class... Cells>
  void add(const Cells&... cells) {
    rows_.push_back({Html("{}", cells)...});
  }
  // `if_empty` stands in for a table without rows.
  Html html(std::string_view if_empty) const;

 private:
  std::vector<std::string_view> headings_;
  std::vector<std::vector<Html>> rows_;
};

}  // namespace hone
