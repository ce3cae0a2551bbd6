// Tables as people and spreadsheets save them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hone {

struct CsvRow {
  int line = 0;                    // It counts from 1.
  std::vector<std::string> cells;  // Trimmed, and without any double quotes.
};

// The header and the rows, all of one width. Commas, semicolons or tabs may part the cells. Blank
// rows, titles above the header and empty columns at the end are left out. A header loses the '#'
// that it may start with. Errors name `origin` and the line.
std::vector<CsvRow> parse_csv(std::string_view bytes, const std::string& origin);

}  // namespace hone
