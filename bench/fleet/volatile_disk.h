// A SQLite VFS that knows what a power cut could leave of the files in one folder. Programs see all
// their writes, as through the page cache. But of those since a file's last flush, any part may be
// lost, whatever their order; and so may a file's making or removal since the folder's last flush.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <vector>

#include "base/files.h"

namespace hone::bench {

// While it lives it is SQLite's default. There can be one at a time, and it must outlive the
// connections. Nothing is really flushed meanwhile.
class VolatileDisk {
 public:
  using Image = std::map<std::string, std::string>;  // Each file's name has its bytes.
  // It is called before each change, in the thread that makes it, and must not throw.
  using Watcher = std::function<void(bool is_write)>;

  // The folder's files are taken to be on the disk. One that `lies` only pretends to flush.
  VolatileDisk(const Path& folder, Watcher watcher, bool lies);
  VolatileDisk(const VolatileDisk&) = delete;
  VolatileDisk& operator=(const VolatileDisk&) = delete;
  ~VolatileDisk();

  // Gives one state that a cut at this moment could leave.
  Image after_cut(std::mt19937& random) const;

 private:
  friend struct VolatileCalls;

  struct Change {
    int64_t offset;
    std::optional<std::string> bytes;  // Without any, the file is truncated there.
  };
  struct File {
    std::string flushed;
    std::deque<Change> changes;
    size_t earlier_changes = 0;  // So many are part of `flushed`.
  };
  using Files = std::vector<std::shared_ptr<File>>;

  // The result is null for a file elsewhere.
  std::shared_ptr<File> open(const Path& path);
  void change(File& file, Change change);
  void flush(File& file, bool with_folder);
  void remove(const Path& path, bool with_folder);
  void flush_folder();

  Path folder_;
  Watcher watcher_;
  bool lies_;
  mutable std::mutex mutex_;
  // A name has stood for these since the folder's last flush. Null is for none.
  std::map<std::string, Files> names_;
};

}  // namespace hone::bench
