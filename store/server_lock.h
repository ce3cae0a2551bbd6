// A database has one writer. Its server holds a lock on DATABASE.lock and writes its socket's
// address there, so that a local `hone` can find it. The system drops the lock when the holder
// dies, so a crash leaves nothing to clean up.
#pragma once

#include <optional>
#include <string>

#include "base/files.h"

namespace hone {

class ServerLock {
 public:
  // Throws an `unavailable` Error if another server holds the lock.
  explicit ServerLock(const Path& database);

  // Call once the server listens at `address`.
  void announce(const std::string& address);

  // Gives nothing if no server holds the lock, and an empty string if one is still starting.
  static std::optional<std::string> holder(const Path& database);

 private:
  Descriptor file_;
};

}  // namespace hone
