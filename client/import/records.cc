#include "client/import/records.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/csv.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMostDepth = 8;

// They describe an entry, and do not change its workload.
bool is_label(const std::string& field) {
  static const std::set<std::string> labels = {
      "comment", "comments", "remark", "remarks", "description", "id",   "index", "layer",
      "macs",    "model",    "name",   "network", "nodes",       "note", "notes", "set"};
  return labels.contains(field);
}

std::string usual_name(std::string_view field) {
  static const std::map<std::string, std::string> aliases = {
      {"d", "in_d"},      {"h", "in_h"},       {"w", "in_w"},         {"type", "op"},
      {"operator", "op"}, {"group", "groups"}, {"transa", "trans_a"}, {"transb", "trans_b"}};
  std::string name = to_lower(trim(field));
  std::ranges::replace_if(
      name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return aliases.contains(name) ? aliases.at(name) : name;
}

// A spreadsheet may have written 16 as 16.0 or 1.6e+01, and 3x3 with spaces.
std::string usual_value(std::string_view text) {
  std::string value = to_lower(text);
  std::erase(value, ' ');
  double number = 0;
  if (value.find("e+") != std::string::npos &&
      std::from_chars(value.data(), value.data() + value.size(), number).ptr ==
          value.data() + value.size())
    value = fmt::format("{}", number);
  const size_t point = value.find_first_of(".,");
  // Three zeros could be thousands.
  const bool is_whole = point != std::string::npos && value.size() - point != 4 &&
                        value.find_first_not_of('0', point + 1) == std::string::npos;
  return is_whole ? value.substr(0, point) : value;
}

bool has_spaced_numbers(std::string_view text) {
  const std::vector<std::string> words = split_words(text);
  const auto are_numbers = [](const std::string& a, const std::string& b) {
    return std::isdigit(static_cast<unsigned char>(a.back())) != 0 &&
           std::isdigit(static_cast<unsigned char>(b.front())) != 0;
  };
  return std::ranges::adjacent_find(words, are_numbers) != words.end();
}

// An entry's fields, on their way to a workload's text.
class Record {
 public:
  void add(std::string_view field, std::string_view value) {
    const std::string name = usual_name(field);
    if (is_label(name) && usual_value(value) == "total")
      reject("this is a row of totals, and no workload");
    if (is_label(name) || trim(value).empty()) return;
    if (name.empty()) reject("the value '{}' is in a column with no name", printable(value));
    if (value.find('#') != std::string_view::npos)
      reject("{} has the value '{}'", printable(name), printable(value));
    if (name != "workload" &&
        (has_spaced_numbers(value) ||
         (name.ends_with("pad") && value.find(',') != std::string_view::npos)))
      reject("{} has the value '{}'; join several sizes with x", printable(name), printable(value));
    if (!fields_.emplace(name, name == "workload" ? std::string(value) : usual_value(value)).second)
      reject("{} is given twice", printable(name));
  }

  CountedWorkload workload() && {
    std::string text = take("workload").value_or("");
    if (text.empty()) text = take("op").value_or(fields_.contains("m") ? "gemm" : "conv");
    const std::string axes = axes_of_input();
    for (const char* key : {"in", "filter"}) text += joined_axes(key, axes, nullptr);
    for (const char* key : {"stride", "dilation"}) text += joined_axes(key, axes, "1");
    for (const char* key : {"pad", "output_pad"}) text += joined_axes(key, axes, "0");
    if (is_set("trans_a")) text += " a=km";
    if (is_set("trans_b")) text += " b=nk";
    for (const auto& [name, value] : fields_) text += fmt::format(" {}={}", name, value);
    return parse_counted_workload(text);
  }

 private:
  std::optional<std::string> take(const std::string& name) {
    auto field = fields_.extract(name);
    return field ? std::optional(std::move(field.mapped())) : std::nullopt;
  }

  // The last one to three of "dhw".
  std::string axes_of_input() const {
    size_t rank = fields_.contains("in_d") ? 3 : fields_.contains("in_h") ? 2 : 1;
    if (fields_.contains("in")) rank = std::min<size_t>(3, split(fields_.at("in"), 'x').size());
    return std::string("dhw").substr(3 - rank);
  }

  // As " stride=2x1", from stride_h and stride_w. Empty if no axis has a field.
  std::string joined_axes(const std::string& key, const std::string& axes, const char* fallback) {
    bool any = false;
    for (const char axis : {'d', 'h', 'w'}) {
      if (!fields_.contains(key + "_" + axis)) continue;
      if (axes.find(axis) == std::string::npos)
        reject("{}_{} is for an axis that the input's columns lack", key, axis);
      any = true;
    }
    if (!any) return "";
    std::vector<std::string> sizes;
    for (const char axis : axes) {
      const std::optional<std::string> size = take(key + "_" + axis);
      if (!size && fallback == nullptr) reject("{}_{} has no value", key, axis);
      sizes.push_back(size ? *size : fallback);
    }
    return fmt::format(" {}={}", key, join(sizes, "x"));
  }

  bool is_set(const std::string& name) {
    const std::string value = take(name).value_or("0");
    for (const char* yes : {"1", "true", "yes", "t"}) {
      if (value == yes) return true;
    }
    for (const char* no : {"0", "false", "no", "n"}) {
      if (value == no) return false;
    }
    reject("{} must be 0 or 1, not '{}'", name, printable(value));
  }

  std::map<std::string, std::string> fields_;
};

// A list of sizes is written as in a workload's text.
std::string text_of(const Json& value, std::string_view separator) {
  if (value.is_null()) return "";
  if (value.is_string()) return value;
  if (!value.is_array()) return usual_value(value.dump());
  std::vector<std::string> pieces;
  for (const Json& piece : value) pieces.push_back(text_of(piece, ":"));
  return join(pieces, separator);
}

CountedWorkload workload_of(const Json& entry) {
  if (entry.is_string()) return parse_counted_workload(entry.get<std::string>());
  if (!entry.is_object())
    reject("this is a {}, and neither a workload's text nor an object", entry.type_name());
  Record record;
  for (const auto& [key, value] : entry.items())
    record.add(key, text_of(value, usual_name(key) == "epilogue" ? "+" : "x"));
  return std::move(record).workload();
}

Json parse_json(std::string_view text, const std::string& origin) try {
  // The parser keeps only the last of two equal keys.
  std::vector<std::set<std::string>> keys(kMostDepth + 2);
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMostDepth) reject("{} is nested more than {} deep", origin, kMostDepth);
    if (event == Json::parse_event_t::object_start) keys[depth + 1].clear();
    if (event == Json::parse_event_t::key && !keys[depth].insert(parsed.get<std::string>()).second)
      reject("{} has an object with the key '{}' twice", origin,
             printable(parsed.get<std::string>()));
    return true;
  };
  return Json::parse(text, watch, true, true);
} catch (const Json::exception& error) {
  const std::string_view message = error.what();
  reject("{} is not valid JSON: {}", origin, printable(message.substr(message.find(' ') + 1), 200));
}

}  // namespace

std::vector<CountedWorkload> parse_csv_list(std::string_view text, const std::string& origin) {
  const std::vector<CsvRow> rows = parse_csv(text, origin);
  std::vector<CountedWorkload> workloads;
  for (size_t row = 1; row < rows.size(); ++row) try {
      Record record;
      for (size_t i = 0; i < rows[0].cells.size(); ++i)
        record.add(rows[0].cells[i], rows[row].cells[i]);
      workloads.push_back(std::move(record).workload());
    } catch (const Error& error) {
      reject("{}:{}: {} (the header is on line {})", origin, rows[row].line, error.what(),
             rows[0].line);
    }
  return workloads;
}

std::vector<CountedWorkload> parse_json_list(std::string_view text, const std::string& origin) {
  Json list = parse_json(text, origin);
  if (list.is_object())
    list = list.contains("workloads") ? Json(std::move(list["workloads"])) : Json::array({list});
  if (!list.is_array()) reject("{}: \"workloads\" must be an array", origin);
  std::vector<CountedWorkload> workloads;
  for (const Json& entry : list) try {
      workloads.push_back(workload_of(entry));
    } catch (const Error& error) {
      reject("{}: entry {}: {}", origin, workloads.size() + 1, error.what());
    }
  return workloads;
}

}  // namespace hone
