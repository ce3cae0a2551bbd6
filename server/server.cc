#include "server/server.h"

#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "hone/internal/local.grpc.pb.h"
#include "hone/v1/worker.grpc.pb.h"
#include "schema/address.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "server/tuner_service.h"

namespace hone {
namespace {

using Access = SharedCoordinator::Access;

constexpr double kTickSeconds = 0.1;
constexpr double kPollSeconds = 1;
constexpr double kFirstHoldSeconds = 10;

class DispatcherService final : public v1::Dispatcher::Service {
 public:
  explicit DispatcherService(SharedCoordinator& shared) : shared_(shared) {}

  grpc::Status Sync(grpc::ServerContext* context, const v1::SyncRequest* message,
                    v1::SyncResponse* response) override {
    return rpc::status_of(
        [&] { *response = rpc::to_message(sync(*context, rpc::read(*message))); });
  }

 private:
  SyncReply sync(const grpc::ServerContext& context, const SyncRequest& request) {
    Access coordinator(shared_);
    SyncReply reply = coordinator->sync(request);
    coordinator.notify();
    const double deadline = steady_seconds() + kPollSeconds;
    while (request.lease == 0 && !request.leaving && !reply.lease && steady_seconds() < deadline) {
      coordinator.wait(2 * kTickSeconds);
      // The worker may have said goodbye in another call meanwhile.
      if (context.IsCancelled() || !coordinator->is_attached(request.worker.id)) break;
      reply = coordinator->sync(request);
    }
    return reply;
  }

  SharedCoordinator& shared_;
};

// gRPC removes whatever socket is at a path before it binds there, even a live one.
void refuse_if_answering(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
    fail("cannot listen on unix:{}: another program does", path);
  }
}

// A socket's path has at most 107 bytes, which a long $TMPDIR would use up.
Path socket_parent() {
  const std::string folder = environment_variable("TMPDIR").value_or("/tmp");
  return folder.size() <= 64 && folder.starts_with('/') ? folder : "/tmp";
}

}  // namespace

class Server::LocalService final : public internal::Local::Service {
 public:
  explicit LocalService(Server& server) : server_(server) {}

  grpc::Status Hold(
      grpc::ServerContext*,
      grpc::ServerReaderWriter<internal::HoldResponse, internal::HoldRequest>* stream) override {
    return rpc::status_of([&] {
      change_holds(1);
      internal::HoldResponse response;
      stream->Write(response);
      for (internal::HoldRequest request; stream->Read(&request);) {
      }
      response.set_stopping(change_holds(-1));
      stream->Write(response);
    });
  }

 private:
  // Whether the server stops as a result.
  bool change_holds(int change) {
    const Access coordinator(server_.shared_);
    if (change > 0) coordinator.require_running();
    server_.holds_ += change;
    server_.keep_until_ = 0;
    return server_.stop_if_unused(coordinator);
  }

  Server& server_;
};

Server::Server(ServerOptions options)
    : lock_(options.database),
      socket_folder_(socket_parent()),
      shared_(Store::open_for_writing(options.database), std::move(options.coordinator)),
      is_private_(options.is_private),
      keep_until_(steady_seconds() + kFirstHoldSeconds),
      local_address_("unix:" + (socket_folder_.path() / "server").string()),
      services_{make_tuner_service(shared_, options.database),
                std::make_shared<DispatcherService>(shared_),
                std::make_shared<LocalService>(*this)} {
  listen(options.listen);
  lock_.announce(local_address_);
}

void Server::listen(const std::string& address) {
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(rpc::kMaxMessageBytes);
  for (const auto& service : services_) builder.RegisterService(service.get());
  builder.AddListeningPort(local_address_, grpc::InsecureServerCredentials());
  const bool is_socket = address.starts_with("unix:");
  if (is_socket) refuse_if_answering(address.substr(5));
  int port = 0;
  if (!address.empty()) builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);

  const mode_t mask = umask(0077);  // Whoever can open a socket can act as a worker.
  grpc_ = builder.BuildAndStart();
  umask(mask);
  if (!grpc_) {
    fail("cannot listen on {}: it is in use, or not ours to bind",
         address.empty() ? local_address_ : address);
  }
  address_ = is_socket || address.empty()
                 ? address
                 : fmt::format("{}:{}", address.substr(0, address.rfind(':')), port);
}

Server::~Server() {
  Access(shared_).stop();
  // Enough for watchers to get their last message. An idle connection uses up all that it is given.
  grpc_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(150));
  Access(shared_).store().settle();
}

bool Server::stop_if_unused(const Access& coordinator) const {
  if (is_private_ && holds_ == 0 && !coordinator->has_jobs() && steady_seconds() > keep_until_) {
    coordinator.stop();
  }
  return coordinator.stopping();
}

void Server::run(const std::function<bool()>& keep_going) {
  while (keep_going()) {
    Access coordinator(shared_);
    coordinator->tick();
    if (stop_if_unused(coordinator)) return;
    coordinator.wait(kTickSeconds);
  }
}

void Server::fail_jobs(const std::string& reason) {
  const Access coordinator(shared_);
  coordinator->fail_all(reason);
  coordinator.notify();
}

}  // namespace hone
