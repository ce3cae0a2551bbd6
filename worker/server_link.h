// The worker's gRPC connection.
#pragma once

#include "schema/address.h"
#include "worker/lease_loop.h"

namespace hone {

SyncCall connect_to_server(const Endpoint& server);

}  // namespace hone
