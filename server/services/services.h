// The gRPC services. Their handlers only translate, and wait where the protos say that they do.
#pragma once

#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#include <memory>

#include "server/services/server_state.h"

namespace hone {

// A TunerBase, whose GetBest is left to BestCalls.
std::unique_ptr<grpc::Service> make_tuner_service(ServerState& server);
std::unique_ptr<grpc::Service> make_admin_service(ServerState& server);

// TLS. A call without a token in force is refused before its message is read, even a call of
// gRPC's own health and reflection services.
std::shared_ptr<grpc::ServerCredentials> guarded_credentials(ServerState& server);

// Tells whether the call came over a Unix socket, which only the server's user can open.
bool is_local(const grpc::ServerContextBase& context);

// Throws unless the caller has the role, and its rate has room.
Caller admit(ServerState& server, const grpc::ServerContextBase& context, TokenRole role,
             double cost);

// A call waits so long for workers that were started together with the server. A GPU's driver that
// is not kept loaded starts slowly.
inline double attach_seconds(bool for_gpu, const SharedCoordinator::Access& coordinator) {
  return for_gpu && coordinator->workers().empty() ? 20 : 5;
}

struct Terms {
  const char* method;
  TokenRole role;
  double cost = 1;
};

// Every handler goes through this. What `handle` throws becomes the status.
grpc::Status serve(ServerState& server, const grpc::ServerContextBase& context, const Terms& terms,
                   const std::function<void(const Caller&)>& handle);

}  // namespace hone
