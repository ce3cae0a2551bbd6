// Receives another site's database, and merges it while the server goes on.
#pragma once

#include <mutex>

#include "hone/v1/admin.grpc.pb.h"
#include "server/services/server_state.h"

namespace hone {

class Merges {
 public:
  using Stream = grpc::ServerReader<v1::MergeRequest>;

  explicit Merges(ServerState& server) : server_(server) {}

  v1::MergeResponse serve(const grpc::ServerContext& context, Stream& stream);

 private:
  ServerState& server_;
  std::mutex one_at_a_time_;  // Two merges of the same records would each add them.
};

}  // namespace hone
