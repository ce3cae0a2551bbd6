// gRPC's connections and status codes, set up the same way for every program.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>

#include <functional>
#include <memory>
#include <string>

namespace hone::rpc {

constexpr int kMaxMessageBytes = 64 << 20;

// `address` comes from checked_address().
std::shared_ptr<grpc::Channel> open_channel(const std::string& address);

std::unique_ptr<grpc::ClientContext> context_with_deadline(double seconds);

// Throws the Error that a failed call to `address` stands for.
void check(const grpc::Status& status, const std::string& address);

// The other way round, for a handler: what `handle` throws becomes the status.
grpc::Status status_of(const std::function<void()>& handle);

// Keeps gRPC's own log, which repeats our errors less clearly, off the terminal unless
// GRPC_VERBOSITY asks for it.
void quiet_grpc();

}  // namespace hone::rpc
