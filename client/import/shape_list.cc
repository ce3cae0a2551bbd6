#include "client/import/shape_list.h"

#include "base/error.h"
#include "base/plain_text.h"
#include "client/import/benchdnn.h"
#include "client/import/benchdnn_list.h"
#include "client/import/lines.h"
#include "client/import/records.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

// A table's header comes within so many lines that are not blank.
constexpr size_t kMostTitleLines = 20;

bool is_table(const std::vector<Line>& lines) {
  for (size_t i = 0; i < std::min(lines.size(), kMostTitleLines); ++i) {
    const std::string& text = lines[i].text;
    const bool has_pairs = text.find('=') != std::string::npos;
    const size_t separator = text.find_first_of(",;\t");
    // The header of a numbered table may start with '#', and so look like a comment.
    const bool is_numbered = parse_integer(text.substr(0, separator)).has_value();
    if (separator != std::string::npos && (!has_pairs || is_numbered)) return true;
  }
  return false;
}

std::vector<CountedWorkload> parse_text(const std::string& text, const std::string& name) {
  const std::vector<Line> lines = filled_lines(text);
  if (lines.empty()) return {};
  const std::string& first = lines[0].text;
  if (first.starts_with('[') || first.starts_with('{') || first.starts_with('/'))
    return parse_json_list(text, name);
  if (is_benchdnn(first)) return parse_benchdnn_list(text, name);
  if (is_table(lines)) return parse_csv_list(text, name);
  std::vector<CountedWorkload> workloads;
  for (const Line& line : lines) try {
      workloads.push_back(parse_counted_workload(line.text));
    } catch (const Error& error) {
      reject("{}:{}: {}", name, line.number, error.what());
    }
  return workloads;
}

}  // namespace

std::vector<CountedWorkload> parse_shape_list(std::string_view bytes, const std::string& name) {
  const std::string text = plain_text(bytes, name);
  if (text.find('\0') != std::string::npos)
    reject("{} is not a text file of workloads, nor an ONNX model; UTF-16 needs a byte-order mark",
           name);
  std::vector<CountedWorkload> workloads = parse_text(text, name);
  if (workloads.empty()) reject("{} has no workloads", name);
  return workloads;
}

}  // namespace hone
