// Reading and writing the key=value words of a workload's text.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/enum_names.h"

namespace hone {

class Fields {
 public:
  // Rejects a pair that is malformed, is given twice, or has none of the `known` keys. A range in
  // one of the `ranged` keys then reads as its high end.
  Fields(std::string first_word, const std::vector<std::string_view>& known,
         std::span<const std::string> pairs, const std::vector<std::string_view>& ranged = {});

  // These are the low ends, by their names as adjustables.
  const std::map<std::string, int64_t>& least() const { return least_; }

  const std::string& first_word() const { return first_word_; }
  bool has(const std::string& key) const { return values_.contains(key); }

  // A key with no fallback is required.
  std::string text(const std::string& key, const char* fallback = nullptr) const;
  int64_t number(const std::string& key, const char* fallback = nullptr) const {
    return number_in(key, text(key, fallback));
  }
  // Reads a list such as 3x224x224, which is empty if the key is not given.
  std::vector<int64_t> numbers(const std::string& key) const;
  float real(const std::string& key, float fallback) const;
  // `piece` is a part of the value of `key`.
  int64_t number_in(const std::string& key, const std::string& piece) const;

  template <NamedEnum E>
  E word(const std::string& key, E fallback = E{}) const {
    return has(key) ? parse_enum<E>(key, text(key)) : fallback;
  }

 private:
  void take_ranges(const std::string& key);

  std::string first_word_;
  std::map<std::string, std::string> values_;
  std::map<std::string, int64_t> least_;
};

// Names an entry of the list that a key holds, as an adjustable.
std::string entry_name(std::string_view key, size_t place);
// Writes the low end of a range into a text that has its high end.
void insert_least(std::string& text, const std::string& name, int64_t least);

// These append " key=value" to a text, unless the key has its default value.
void add_field(std::string& text, std::string_view key, const std::string& value,
               std::string_view default_value = "");
void add_field(std::string& text, std::string_view key, int64_t value,
               std::string_view default_value = "");
void add_list(std::string& text, std::string_view key, const std::vector<int64_t>& values);
template <NamedEnum E>
void add_field(std::string& text, std::string_view key, E value, E default_value = E{}) {
  add_field(text, key, name(value), name(default_value));
}

}  // namespace hone
