#include "store/log_flusher.h"

#include <sqlite3.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace hone {

// The log is opened a second time, through the connection's VFS. SQLite locks no part of it, so
// closing this releases nothing. With SQLITE_OPEN_CREATE, the first flush covers the folder too.
LogFlusher::LogFlusher(const sql::Connection& connection)
    : path_(sqlite3_filename_wal(sqlite3_db_filename(connection.handle(), "main"))),
      log_(nullptr, [](sqlite3_file* file) {
        if (file->pMethods != nullptr) file->pMethods->xClose(file);
        sqlite3_free(file);
      }) {
  sqlite3_vfs* vfs = nullptr;
  sqlite3_file_control(connection.handle(), "main", SQLITE_FCNTL_VFS_POINTER,
                       static_cast<void*>(&vfs));
  log_.reset(static_cast<sqlite3_file*>(sqlite3_malloc(vfs->szOsFile)));
  if (!log_) throw std::bad_alloc();
  int given = 0;
  if (vfs->xOpen(vfs, path_, log_.get(),
                 SQLITE_OPEN_WAL | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &given) != SQLITE_OK)
    fail_errno(fmt::format("cannot open {}", path_));
}

void LogFlusher::flush() {
  const uint64_t own = ++asked_;
  const std::lock_guard lock(mutex_);
  if (error_ == 0 && flushed_ < own) {
    flushed_ = asked_;
    if (log_->pMethods->xSync(log_.get(), SQLITE_SYNC_NORMAL) != SQLITE_OK)
      error_ = errno != 0 ? errno : EIO;
  }
  if (error_ != 0) {
    fail(ErrorKind::unavailable, "cannot write {}: {}; mend that, and start the server again",
         path_, std::generic_category().message(error_));
  }
}

}  // namespace hone
