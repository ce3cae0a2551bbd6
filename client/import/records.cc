#include "client/import/records.h"

#include "base/csv.h"
#include "base/json.h"
#include "client/import/lines.h"
#include "client/import/record.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostJsonDepth = 8;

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

// `hone workloads --json` prints "models" beside the list, to describe it.
void check_keys_beside_list(const Json& document, const std::string& origin) {
  for (const auto& [key, value] : document.items()) {
    if (key == "workloads" || key == "models" || is_label(key)) continue;
    reject("{}: the key '{}' cannot stand beside \"workloads\"; a workload's keys go in each entry",
           origin, printable(key));
  }
}

void add_document(std::string_view text, const std::string& origin,
                  std::vector<CountedWorkload>& workloads) {
  Json list;
  try {
    list = parse_json(text, kMostJsonDepth);
  } catch (const Error& error) {
    reject("{} is not valid JSON: {}", origin, error.what());
  }
  const bool is_one_entry = !list.is_array() && !list.contains("workloads");
  if (is_one_entry) {
    list = Json::array({std::move(list)});
  } else if (list.is_object()) {
    check_keys_beside_list(list, origin);
    list = Json(std::move(list["workloads"]));
    if (!list.is_array()) reject("{}: \"workloads\" must be an array", origin);
  }
  for (size_t i = 0; i < list.size(); ++i) try {
      workloads.push_back(workload_of(list[i]));
    } catch (const Error& error) {
      reject("{}: {}{}", origin, is_one_entry ? "" : fmt::format("entry {}: ", i + 1),
             error.what());
    }
}

// In JSON Lines, the first line is a whole document, and the file is not. The result is empty for
// any other text.
std::vector<Line> json_lines(std::string_view text) {
  if (Json::accept(text, true)) return {};
  std::vector<Line> lines;
  size_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    const std::string_view content = trim(line);
    if (content.empty() || content.starts_with('#') || content.starts_with("//")) continue;
    if (lines.empty() && !Json::accept(content, true)) return {};
    lines.push_back({number, line});
  }
  return lines;
}

}  // namespace

std::vector<CountedWorkload> parse_csv_list(std::string_view text, const std::string& origin) {
  std::vector<CsvRow> rows = parse_csv(text, origin);
  // pandas and R write their index as a first column with no name.
  if (!rows.empty() && rows[0].cells[0].empty()) rows[0].cells[0] = "index";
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
  std::vector<CountedWorkload> workloads;
  const std::vector<Line> lines = json_lines(text);
  if (lines.empty()) add_document(text, origin, workloads);
  for (const Line& line : lines)
    add_document(line.text, fmt::format("{}:{}", origin, line.number), workloads);
  return workloads;
}

}  // namespace hone
