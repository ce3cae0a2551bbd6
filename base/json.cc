#include "base/json.h"

#include <set>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace hone {
namespace {

using Json = nlohmann::json;

// This is a pass of its own because, given a callback, the library's parser takes quadratic time
// over an array of objects.
class StructureCheck : public Json::json_sax_t {
 public:
  explicit StructureCheck(size_t most_depth) : most_depth_(most_depth) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool start_array(size_t) override { return enter(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second)
      reject("an object has the key '{}' twice", printable(name));
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string_view message = error.what();
    reject("{}", printable(message.substr(message.find("] ") + 2), 300));
  }

 private:
  bool enter() {
    if (keys_.size() > most_depth_) reject("it is nested more than {} deep", most_depth_);
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  size_t most_depth_;
  std::vector<std::set<std::string>> keys_;  // One set for each object or array that is open.
};

}  // namespace

Json parse_json(std::string_view text, size_t most_depth) {
  StructureCheck check(most_depth);
  Json::sax_parse(text, &check, Json::input_format_t::json, true, true);
  return Json::parse(text, nullptr, true, true);
}

}  // namespace hone
