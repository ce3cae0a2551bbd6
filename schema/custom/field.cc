#include "schema/custom/field.h"

#include "base/json.h"
#include "schema/program.h"

namespace hone::custom {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostDepth = 32;

}  // namespace

Json parse_document(std::string_view text) { return parse_json(text, kMostDepth); }

std::optional<Field> Field::find(const std::string& key) const {
  if (!json_->is_object()) refuse("this must be an object, not {}", json_->type_name());
  const auto found = json_->find(key);
  if (found == json_->end() || found->is_null()) return std::nullopt;
  return Field(*found, place_.empty() ? printable(key) : place_ + "." + printable(key));
}

Field Field::at(const std::string& key) const {
  std::optional<Field> found = find(key);
  if (!found) refuse("it lacks the key {}", printable(key));
  return std::move(*found);
}

std::vector<Field> Field::items(const std::string& key, size_t most) const {
  std::vector<Field> all;
  const std::optional<Field> list = find(key);
  if (!list) return all;
  if (!list->json_->is_array()) list->refuse("this must be an array");
  if (list->json_->size() > most) list->refuse("it has more than {} entries", most);
  for (const Json& item : *list->json_)
    all.emplace_back(item, fmt::format("{}[{}]", list->place_, all.size()));
  return all;
}

std::string Field::text() const {
  if (!json_->is_string()) refuse("this must be a string, not {}", json_->type_name());
  return *json_;
}

std::string Field::text(const std::string& key, const std::string& fallback) const {
  const std::optional<Field> found = find(key);
  return found ? found->text() : fallback;
}

std::string Field::identifier() const {
  if (!is_identifier(text()) || text().size() > 128)
    refuse("'{}' is not a name of up to 128 letters, digits and _", printable(text()));
  return text();
}

Value Field::value() const {
  if (json_->is_string()) return {text()};
  if (json_->is_boolean()) return {int64_t{json_->get<bool>()}};
  if (!json_->is_number()) refuse("this must be a number or a string, not {}", json_->type_name());
  if (json_->is_number_float()) return {json_->get<double>()};
  if (json_->is_number_unsigned() && json_->get<uint64_t>() > INT64_MAX)
    refuse("{} is over the limit of {}", json_->dump(), INT64_MAX);
  return {json_->get<int64_t>()};
}

Expression Field::expression(const std::vector<std::string>& variables) const {
  if (!json_->is_array()) return {to_text(value()), place_, variables};
  std::string list = "[";
  for (const Json& item : *json_)
    list += (item.is_string() ? item.dump() : to_text(Field(item, place_).value())) + ", ";
  return {list + "]", place_, variables};
}

}  // namespace hone::custom
