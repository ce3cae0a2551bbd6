// Aligned columns for a terminal.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/times.h"

namespace hone {

class Table {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings);

  // `details` go indented below the row, a line each, and take no part in the columns.
  void add(std::vector<std::string> cells, std::vector<std::string> details = {});
  std::string text() const;

  // For rows that are too many to keep: fit() each, print text(), and then the row_text() of each.
  void fit(std::span<const std::string> cells);
  std::string row_text(std::span<const std::string> cells,
                       std::span<const std::string> details) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::vector<std::string> details;
  };
  std::vector<bool> to_the_right_;
  std::vector<size_t> widths_;
  std::vector<Row> rows_;
};

}  // namespace hone
