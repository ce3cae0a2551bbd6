#include "store/server_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "store/database_files.h"

namespace hone {
namespace {

// Links are resolved, so that every name of a database leads to the same lock.
Path lock_path(const Path& database) { return real_path(database) += ".lock"; }

struct flock whole_file() {
  struct flock range = {};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  return range;
}

}  // namespace

ServerLock::ServerLock(const Path& database)
    : file_(open(lock_path(database).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (!file_) fail_errno("cannot create " + lock_path(database).string());
  struct flock range = whole_file();
  if (fcntl(file_.get(), F_OFD_SETLK, &range) != 0) {
    if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) {
      fail("the file system of {} has no locks; give --db a file on a local disk, or use --server",
           database.string());
    }
    if (errno != EAGAIN && errno != EACCES) fail_errno("cannot lock " + database.string());
    fail(ErrorKind::unavailable, "another server is using {}; reach it with --db or stop it first",
         database.string());
  }
  if (ftruncate(file_.get(), 0) != 0) fail_errno("cannot write " + lock_path(database).string());
}

void ServerLock::announce(const std::string& address) {
  const std::string line = address + "\n";
  if (pwrite(file_.get(), line.data(), line.size(), 0) != static_cast<ssize_t>(line.size())) {
    fail_errno("cannot write the database's lock file");
  }
}

std::optional<std::string> ServerLock::holder(const Path& database) {
  const Descriptor file(open(lock_path(database).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock range = whole_file();
  if (!file || fcntl(file.get(), F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK) {
    return std::nullopt;
  }
  const std::string line = contents(file, 4096);
  return line.ends_with('\n') ? line.substr(0, line.size() - 1) : "";
}

}  // namespace hone
