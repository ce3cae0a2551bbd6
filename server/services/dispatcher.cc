#include "base/clock.h"
#include "hone/v1/worker.grpc.pb.h"
#include "schema/rpc/convert.h"
#include "schema/rpc/secrets.h"
#include "server/services/services.h"

namespace hone {
namespace {

constexpr double kPollSeconds = 1;
constexpr double kLookAgainSeconds = 0.2;

class DispatcherService final : public v1::Dispatcher::Service {
 public:
  explicit DispatcherService(ServerState& server) : server_(server) {}

  grpc::Status Sync(grpc::ServerContext* context, const v1::SyncRequest* message,
                    v1::SyncResponse* response) override {
    return serve(server_, *context, {"Sync", TokenRole::worker}, [&](const Caller& caller) {
      SyncRequest request = rpc::read(*message);
      // Neither another token nor one who has read the list of workers can speak for this one.
      request.worker.id = rpc::secret_digest(caller.token + " " + request.worker.id).substr(0, 32);
      request.worker.token = caller.token;
      const SyncReply reply = sync(*context, request);
      if (!reply.stored.empty()) server_.shared.flush();
      *response = rpc::to_message(reply);
    });
  }

 private:
  SyncReply sync(const grpc::ServerContext& context, const SyncRequest& request) {
    SharedCoordinator::Access coordinator(server_.shared);
    SyncReply reply = coordinator->sync(request);
    if (!reply.keep_lease || !request.reports.empty()) coordinator.offer_work();
    const double deadline = steady_seconds() + kPollSeconds;
    while (request.lease == 0 && !request.leaving && !reply.lease && steady_seconds() < deadline) {
      coordinator.await_work(kLookAgainSeconds);
      // The worker may have said goodbye in another call meanwhile.
      if (context.IsCancelled() || !coordinator->is_attached(request.worker.id)) break;
      reply = coordinator->sync(request);
      if (reply.lease) coordinator.offer_work();
    }
    return reply;
  }

  ServerState& server_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_dispatcher_service(ServerState& server) {
  return std::make_unique<DispatcherService>(server);
}

}  // namespace hone
