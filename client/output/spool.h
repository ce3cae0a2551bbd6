// Rows of text that wait in a temporary file, because they may be too many for memory.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

namespace hone {

// All rows are added before the first is read. The file has no name, so nothing is left of it
// however the process ends.
class Spool {
 public:
  using Offset = int64_t;

  // Returns where the row starts.
  Offset add(const std::vector<std::string>& row);
  // Returns the row that starts at `offset`, and moves that to the next row.
  std::vector<std::string> read(Offset& offset);
  Offset end() const { return end_; }

 private:
  void check() const;

  std::fstream file_;
  std::string folder_;  // Messages name this.
  Offset end_ = 0;
  Offset read_offset_ = -1;  // It is kept because a seek would empty the file's buffer.
};

}  // namespace hone
