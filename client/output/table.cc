#include "client/output/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace hone {
namespace {

// Counts the characters of UTF-8, by the bytes that start one.
size_t width_of(const std::string& cell) {
  return std::ranges::count_if(cell, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

Table::Table(std::vector<std::string> headings) : widths_(headings.size(), 0) {
  for (std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    if (to_the_right_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells, std::vector<std::string> details) {
  cells.resize(to_the_right_.size());
  fit(cells);
  rows_.push_back({std::move(cells), std::move(details)});
}

std::string Table::text() const {
  std::string text;
  for (const Row& row : rows_) text += row_text(row.cells, row.details);
  return text;
}

void Table::fit(std::span<const std::string> cells) {
  for (size_t i = 0; i < cells.size(); ++i)
    widths_.at(i) = std::max(widths_.at(i), width_of(cells[i]));
}

std::string Table::row_text(std::span<const std::string> cells,
                            std::span<const std::string> details) const {
  std::string text;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string padding(widths_.at(i) - width_of(cells[i]), ' ');
    text += (to_the_right_[i] ? padding + cells[i] : cells[i] + padding) + "  ";
  }
  text.erase(text.find_last_not_of(' ') + 1) += '\n';
  for (const std::string& detail : details) {
    for (const std::string& line : split(detail, '\n')) {
      if (!line.empty()) text += "    " + line + "\n";
    }
  }
  return text;
}

}  // namespace hone
