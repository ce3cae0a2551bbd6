// The workers' one call, Sync, served without a thread for each. It passes through three:
//
//   the poller    admits it
//   the desk      holds it against the coordinator, and keeps it while its worker has nothing to do
//   the courier   flushes once for all the results in hand, and sends the answers
//
// Choosing a lease takes as long as hundreds of queries. So the last two yield the processor to
// those, unless the server is private.
#pragma once

#include <memory>

#include "hone/v1/worker.grpc.pb.h"
#include "server/services/server_state.h"

namespace hone {

using DispatcherService = v1::Dispatcher::AsyncService;

// Make it once the server has started, and destroy it once that has shut down.
class SyncCalls {
 public:
  SyncCalls(ServerState& server, DispatcherService& service, grpc::ServerCompletionQueue& queue,
            bool yields);
  SyncCalls(const SyncCalls&) = delete;
  SyncCalls& operator=(const SyncCalls&) = delete;
  ~SyncCalls();

 private:
  class Threads;
  std::unique_ptr<Threads> threads_;
};

}  // namespace hone
