// The handler of RunPlan.
#pragma once

#include "hone/v1/tuner.grpc.pb.h"
#include "server/services/server_state.h"

namespace hone {

// It is thread-safe.
class PlanCalls {
 public:
  using Stream = grpc::ServerReaderWriter<v1::RunPlanResponse, v1::RunPlanRequest>;

  explicit PlanCalls(ServerState& server) : server_(server) {}

  void serve(const grpc::ServerContext& context, Stream& stream);

 private:
  ServerState& server_;
  std::atomic<int64_t> held_bytes_ = 0;
};

}  // namespace hone
