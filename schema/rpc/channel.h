// gRPC's connections and status codes, set up the same way for every program.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>

#include <functional>
#include <memory>
#include <string>

#include "schema/address.h"

namespace hone::rpc {

constexpr int kMaxRequestBytes = 16 << 20;
constexpr int kMaxReplyBytes = 64 << 20;

// Both sides ping a quiet connection so often, and drop it if there is no answer. That also keeps a
// NAT's mapping alive.
constexpr int kKeepaliveMs = 10'000;

// The token is sent only once the server has shown the right certificate.
std::shared_ptr<grpc::Channel> open_channel(const Endpoint& server);

// Call it between calls that fail. A channel only gets on with connecting while a thread waits on
// it, and such a call does not.
void await_connection(grpc::Channel& channel, double seconds);

std::unique_ptr<grpc::ClientContext> context_with_deadline(double seconds);

// Throws the Error that a failed call to `address` stands for.
void check(const grpc::Status& status, const std::string& address);

// The other way round, for a handler: what `handle` throws becomes the status.
grpc::Status status_of(const std::function<void()>& handle);

// Keeps gRPC's own log, which repeats our errors less clearly, off the terminal unless
// GRPC_VERBOSITY asks for it. Also turns off the deadlock detector that Debian's build leaves on,
// which takes one global lock for every mutex.
void set_up_grpc();

}  // namespace hone::rpc
