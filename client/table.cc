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

std::string time_text(double microseconds) {
  const int step = microseconds < 999.5 ? 0 : microseconds < 999'500 ? 1 : 2;
  const double value = microseconds / std::pow(1000, step);
  const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
  return fmt::format("{:.{}f} {}", value, decimals, step == 0 ? "us" : step == 1 ? "ms" : "s");
}

std::string clock_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace hone
