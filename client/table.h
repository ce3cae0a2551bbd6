// Aligned columns for a terminal, and the figures that go in them.
#pragma once

#include <string>
#include <vector>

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

// "2.54 us", "298 us", "10.6 ms", "1.20 s".
std::string time_text(double microseconds);

// "4:05", "1:02:03".
std::string clock_text(double seconds);

}  // namespace hone
