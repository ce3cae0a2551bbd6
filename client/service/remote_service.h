// A Service over gRPC.
#pragma once

#include "client/service/connection.h"
#include "client/service/service.h"

namespace hone {

std::unique_ptr<Service> make_remote_service(std::unique_ptr<Connection> connection);

}  // namespace hone
