#include "worker/server_link.h"

#include "hone/v1/worker.grpc.pb.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"

namespace hone {

SyncCall connect_to_server(const std::string& address) {
  rpc::quiet_grpc();
  const std::shared_ptr<v1::Dispatcher::Stub> stub =
      v1::Dispatcher::NewStub(rpc::open_channel(address));
  return [stub, address](const SyncRequest& request) {
    const auto context = rpc::context_with_deadline(request.leaving ? 1 : 5);
    v1::SyncResponse response;
    rpc::check(stub->Sync(context.get(), rpc::to_message(request), &response), address);
    return rpc::read(response);
  };
}

}  // namespace hone
