// The answers to BatchGetBest, whole or a page at a time.
#pragma once

#include <grpcpp/server_context.h>

#include "hone/v1/tuner.pb.h"
#include "server/services/server_state.h"

namespace hone {

constexpr int kMaxBatch = 1000;

// Only a request that asks for pages gets fewer results than it has requests.
void answer_batch(ServerState& server, const grpc::ServerContext& context,
                  const v1::BatchGetBestRequest& batch, v1::BatchGetBestResponse& reply);

}  // namespace hone
