#include "base/csv.h"

#include <algorithm>
#include <boost/tokenizer.hpp>

#include "base/error.h"
#include "base/plain_text.h"
#include "base/text.h"

namespace hone {
namespace {

using Cells = std::vector<std::string>;

Cells cells_of(const std::string& row, char separator) {
  using Syntax = boost::escaped_list_separator<char>;
  const Syntax syntax("", std::string(1, separator), "\"");
  Cells cells;
  for (const std::string& cell : boost::tokenizer<Syntax>(row, syntax))
    cells.emplace_back(trim(cell));
  return cells;
}

size_t filled(const Cells& cells) { return cells.size() - std::ranges::count(cells, ""); }

// An index column counts, though it has no name.
size_t columns_named(const Cells& cells) {
  return filled(cells) + (cells.size() > 1 && cells[0].empty() && !cells[1].empty() ? 1 : 0);
}

struct Header {
  size_t index = 0;  // Among the lines.
  char separator = 0;
};

// The header says what parts the cells. It is the first line with several, unless the next has more
// and no digit: then that first was a title.
Header find_header(const std::vector<std::string>& lines) {
  Header header;
  size_t most = 1;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].starts_with('#')) continue;
    const bool has_found = header.separator != 0;
    if (has_found && lines[i].find_first_of("0123456789") != std::string::npos) break;
    for (const char separator : {',', ';', '\t'}) {
      if (const size_t count = columns_named(cells_of(lines[i], separator)); count > most) {
        most = count;
        header = {i, separator};
      }
    }
  }
  return header;
}

// No column is named by a number, so above such a row a comment is the header: `#,m,n,k` or, as
// NumPy writes it, `# m,n,k`.
void take_commented_header(std::vector<std::string>& lines, Header& header) {
  const auto is_number = [](const std::string& cell) {
    return !cell.empty() && std::isdigit(static_cast<unsigned char>(cell[0])) != 0 &&
           cell.find_first_not_of("0123456789.e+") == std::string::npos;
  };
  if (std::ranges::none_of(cells_of(lines[header.index], header.separator), is_number)) return;
  size_t above = header.index;
  while (above > 0 && filled(cells_of(lines[--above], header.separator)) == 0) continue;
  if (!lines[above].starts_with('#')) return;
  lines[above].erase(0, 1);
  header.index = above;
}

// A quoted cell may hold line breaks, so a row can take several lines. This moves `index` past
// them.
std::string take_row(const std::vector<std::string>& lines, size_t& index, char separator,
                     const std::string& origin) {
  const size_t first = index;
  std::string row = lines[index++];
  if (!row.starts_with('"') && row.find(std::string{separator, '"'}) == std::string::npos)
    return row;
  for (int64_t quotes = std::ranges::count(row, '"'); quotes % 2 != 0; ++index) {
    if (index == lines.size()) reject("{}:{}: a quoted cell has no end", origin, first + 1);
    quotes += std::ranges::count(lines[index], '"');
    row += " " + lines[index];
  }
  return row;
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view bytes, const std::string& origin) {
  std::vector<std::string> lines = split(plain_text(bytes, origin), '\n');
  Header header = find_header(lines);
  if (header.separator == 0) return {};
  take_commented_header(lines, header);
  std::vector<CsvRow> rows;
  for (size_t index = header.index; index < lines.size();) {
    const auto number = static_cast<int>(index + 1);
    Cells cells = cells_of(take_row(lines, index, header.separator, origin), header.separator);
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
