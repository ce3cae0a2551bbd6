#include "store/log_flusher.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace hone {

// SQLite locks no part of the log, so closing this descriptor releases nothing.
LogFlusher::LogFlusher(const Path& database)
    : path_(database.string() + "-wal"), log_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!log_) fail_errno("cannot open " + path_.string());
  flush_to_disk(path_.parent_path());
}

void LogFlusher::flush() {
  const uint64_t own = ++asked_;
  const std::lock_guard lock(mutex_);
  if (error_ == 0 && flushed_ < own) {
    flushed_ = asked_;
    if (fdatasync(log_.get()) != 0) error_ = errno;
  }
  if (error_ != 0) {
    fail(ErrorKind::unavailable, "cannot write {}: {}; mend that, and start the server again",
         path_.string(), std::generic_category().message(error_));
  }
}

}  // namespace hone
