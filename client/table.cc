#include "client/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace hone {

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    if (to_the_right_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells, std::vector<std::string> details) {
  cells.resize(to_the_right_.size());
  rows_.push_back({std::move(cells), std::move(details)});
}

std::string Table::text() const {
  std::vector<size_t> widths(to_the_right_.size(), 0);
  for (const Row& row : rows_) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row.cells[i].size());
  }
  std::string text;
  for (const Row& row : rows_) {
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string padding(widths[i] - row.cells[i].size(), ' ');
      text += (to_the_right_[i] ? padding + row.cells[i] : row.cells[i] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
    for (const std::string& detail : row.details) {
      for (const std::string& line : split(detail, '\n')) {
        if (!line.empty()) text += "    " + line + "\n";
      }
    }
  }
  return text;
}

}  // namespace hone
