#include "base/csv.h"

#include <algorithm>

#include "base/error.h"
#include "base/plain_text.h"
#include "base/text.h"

namespace hone {
namespace {

std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == separator && !quoted) {
      cells.emplace_back();
    } else if (line[at] != '"') {
      cells.back() += line[at];
    } else if (quoted && line.substr(at).starts_with("\"\"")) {
      cells.back() += line[at++];
    } else {
      quoted = !quoted;
    }
  }
  for (std::string& cell : cells) cell = trim(cell);
  return cells;
}

size_t filled(const std::vector<std::string>& cells) {
  return cells.size() - std::ranges::count(cells, "");
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view bytes, const std::string& origin) {
  std::vector<CsvRow> rows;
  char separator = 0;
  int number = 0;
  for (const std::string& line : split(plain_text(bytes), '\n')) {
    ++number;
    // The header says what parts the cells. It is the first line with several, unless the next has
    // more and no digit: then that first was a title.
    const bool may_be_header =
        rows.empty() || (rows.size() == 1 && line.find_first_of("0123456789") == std::string::npos);
    size_t most = rows.empty() ? 1 : rows[0].cells.size();
    for (const char each :
         may_be_header && !line.starts_with('#') ? std::string_view(",;\t") : "") {
      if (const size_t count = filled(cells_of(line, each)); count > most) {
        most = count;
        separator = each;
        rows.clear();
      }
    }
    if (separator == 0) continue;
    std::vector<std::string> cells = cells_of(line, separator);
    if (filled(cells) == 0) continue;
    while (cells.back().empty() && (rows.empty() || cells.size() > rows[0].cells.size()))
      cells.pop_back();
    if (!rows.empty() && cells.size() != rows[0].cells.size()) {
      reject("{}:{}: this row has {} cells, but the header on line {} has {}", origin, number,
             cells.size(), rows[0].line, rows[0].cells.size());
    }
    rows.push_back({number, std::move(cells)});
  }
  return rows;
}

}  // namespace hone
