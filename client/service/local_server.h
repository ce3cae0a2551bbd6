// Finds the server of a database on this machine, or starts a private one. Tuning on a laptop thus
// takes the same path as tuning on a fleet.
#pragma once

#include <memory>
#include <string>

#include "base/files.h"

namespace hone {

// Keeps a private server running. If letting go of it ends the server, destruction waits until the
// server and its worker are gone.
class ServerHold {
 public:
  virtual ~ServerHold() = default;
  virtual const std::string& address() const = 0;
  virtual bool is_private() const = 0;
};

// It is null if the database has no server and `start` is false.
std::unique_ptr<ServerHold> hold_local_server(const Path& database, bool start);

}  // namespace hone
