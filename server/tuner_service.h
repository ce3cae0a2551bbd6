// The users' gRPC service. Its handlers only translate, and wait where the protos say that they do.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/shared_coordinator.h"

namespace hone {

std::unique_ptr<grpc::Service> make_tuner_service(SharedCoordinator& shared, const Path& database);

}  // namespace hone
