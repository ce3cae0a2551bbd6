// Owns memory that came from mmap.
#pragma once

#include <cstddef>
#include <memory>

#include "base/files.h"

namespace hone {

struct Unmap {
  size_t bytes = 0;
  void operator()(std::byte* mapping) const;
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

// The contents of a file, which copies share.
class FileBytes {
 public:
  FileBytes() = default;
  explicit FileBytes(std::string bytes);
  // The file may be deleted afterwards, but not changed. Rejects one of over `limit` bytes.
  static FileBytes mapped(const Path& path, size_t limit);

  std::string_view view() const { return view_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }
  // A mapping then takes none of the process's memory, until it is read again.
  void release_pages() const;

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
  bool is_mapped_ = false;
};

}  // namespace hone
