// Puts a database's commits on disk, many with one flush. A disk that takes 5 ms for each would
// otherwise hold a whole fleet to 200 results a second.
#pragma once

#include <atomic>
#include <mutex>

#include "store/sqlite.h"

struct sqlite3_file;

namespace hone {

// It is thread-safe.
class LogFlusher {
 public:
  // The database is in WAL mode, and `connection` must outlive this.
  explicit LogFlusher(const sql::Connection& connection);

  // Returns once all earlier commits are on disk. After one failure it always throws, since Linux
  // may have dropped what it could not write.
  void flush();

 private:
  const char* path_;
  std::unique_ptr<sqlite3_file, void (*)(sqlite3_file*)> log_;
  std::atomic<uint64_t> asked_ = 0;
  std::mutex mutex_;
  uint64_t flushed_ = 0;
  int error_ = 0;
};

}  // namespace hone
