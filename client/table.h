// Aligned columns for a terminal.
#pragma once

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

 private:
  struct Row {
    std::vector<std::string> cells;
    std::vector<std::string> details;
  };
  std::vector<bool> to_the_right_;
  std::vector<Row> rows_;
};

}  // namespace hone
