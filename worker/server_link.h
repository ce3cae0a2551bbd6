// The worker's gRPC connection.
#pragma once

#include <string>

#include "worker/lease_loop.h"

namespace hone {

// `address` comes from checked_address().
SyncCall connect_to_server(const std::string& address);

}  // namespace hone
