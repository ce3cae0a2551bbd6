#include "client/output/spool.h"

#include "base/error.h"
#include "base/files.h"

namespace hone {
namespace {

// A row is its number of cells, and then each cell's length and bytes.
using Count = uint32_t;

void append_count(std::string& bytes, Count count) {
  bytes.append(reinterpret_cast<const char*>(&count), sizeof count);
}

}  // namespace

Spool::Offset Spool::add(const std::vector<std::string>& row) {
  if (!file_.is_open()) {
    const ScratchFolder scratch;
    folder_ = scratch.path().parent_path();
    file_.open(scratch.path() / "spool", std::ios::in | std::ios::out | std::ios::trunc);
    check();
  }
  std::string bytes;
  append_count(bytes, row.size());
  for (const std::string& cell : row) {
    append_count(bytes, cell.size());
    bytes += cell;
  }
  file_.write(bytes.data(), std::ssize(bytes));
  check();
  return std::exchange(end_, end_ + std::ssize(bytes));
}

std::vector<std::string> Spool::read(Offset& offset) {
  if (offset != read_offset_) file_.seekg(offset);
  const auto read_bytes = [&](char* bytes, Offset size) {
    file_.read(bytes, size);
    check();
    offset += size;
  };
  const auto read_count = [&] {
    Count count = 0;
    read_bytes(reinterpret_cast<char*>(&count), sizeof count);
    return count;
  };
  std::vector<std::string> row(read_count());
  for (std::string& cell : row) {
    cell.resize(read_count());
    read_bytes(cell.data(), std::ssize(cell));
  }
  read_offset_ = offset;
  return row;
}

void Spool::check() const {
  if (!file_) fail_errno("cannot keep the rows in " + folder_ + ", which TMPDIR chooses");
}

}  // namespace hone
