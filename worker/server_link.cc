#include "worker/server_link.h"

#include "hone/v1/worker.grpc.pb.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"

namespace hone {

namespace {

// A call that brings a lease or takes binaries may need longer on a slow link, and gets twice as
// long after each miss.
constexpr double kCallSeconds = 5;
constexpr double kMostCallSeconds = 40;
constexpr double kConnectSeconds = 0.5;

}  // namespace

SyncCall connect_to_server(const Endpoint& server) {
  rpc::set_up_grpc();
  const std::shared_ptr<grpc::Channel> channel = rpc::open_channel(server);
  const std::shared_ptr<v1::Dispatcher::Stub> stub = v1::Dispatcher::NewStub(channel);
  return [channel, stub, address = server.address, sources = rpc::HeldSources(),
          seconds = kCallSeconds](const SyncRequest& request) mutable {
    if (channel->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE)
      rpc::await_connection(*channel, kConnectSeconds);
    const auto context = rpc::context_with_deadline(request.leaving ? 1 : seconds);
    v1::SyncRequest message = rpc::to_message(request);
    sources.name_in(message);
    v1::SyncResponse response;
    const grpc::Status status = stub->Sync(context.get(), message, &response);
    const bool missed = status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED;
    seconds = missed ? std::min(2 * seconds, kMostCallSeconds) : kCallSeconds;
    // A proxy's reset, or a server that is short of memory.
    if (status.error_code() == grpc::StatusCode::INTERNAL)
      fail(ErrorKind::unavailable, "{}", status.error_message());
    rpc::check(status, address);
    SyncReply reply = rpc::read(response, sources);
    // A digest is no defence against a user's text that was made to pass for one of Hone's.
    const auto is_custom = [](const LeaseEntry& entry) {
      return entry.program.workload.custom() != nullptr;
    };
    if (reply.lease && std::ranges::none_of(reply.lease->entries, is_custom))
      sources.keep(response.lease());
    return reply;
  };
}

}  // namespace hone
