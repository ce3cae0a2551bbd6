#pragma once

#include "client/local_server.h"
#include "client/service.h"

namespace hone {

// Asks the server at `address`, which comes from checked_address(). Keeps `hold`, if there is one,
// for as long as it lives.
std::unique_ptr<Service> make_remote_service(const std::string& address,
                                             std::unique_ptr<ServerHold> hold);

}  // namespace hone
