// GetBest, served on the threads that poll the network: a thread for each call would cost more than
// a remembered answer does.
//
// This needs a completion queue of our own. The threads of gRPC's callback API sleep for 100 ms
// after each idle second, and all other calls wait with them.
#pragma once

#include <memory>

#include "hone/v1/tuner.grpc.pb.h"
#include "server/services/server_state.h"

namespace hone {

using TunerBase = v1::Tuner::WithAsyncMethod_GetBest<v1::Tuner::Service>;

Query query_of(ServerState& server, const v1::GetBestRequest& request);
v1::Best best_for(ServerState& server, const Query& query, bool with_program);

// Make it once the server has started, and destroy it once that has shut down.
class BestCalls {
 public:
  BestCalls(ServerState& server, TunerBase& service, grpc::ServerCompletionQueue& queue);
  BestCalls(const BestCalls&) = delete;
  BestCalls& operator=(const BestCalls&) = delete;
  ~BestCalls();

 private:
  class Pollers;
  std::unique_ptr<Pollers> pollers_;
};

}  // namespace hone
