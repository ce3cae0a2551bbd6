#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/log.h"
#include "hone/internal/health.pb.h"
#include "hone/internal/local.grpc.pb.h"
#include "schema/address.h"
#include "schema/rpc/channel.h"
#include "server/services/best_calls.h"
#include "server/services/services.h"
#include "server/services/sync_calls.h"

namespace hone {
namespace {

using Access = SharedCoordinator::Access;

constexpr double kTickSeconds = 0.1;
constexpr double kFirstHoldSeconds = 10;
constexpr double kDrainSeconds = 10;
constexpr int kMostThreads = 4096;  // One for each call in progress, but for GetBest and Sync.

bool is_tcp(const std::string& address) {
  return !address.empty() && !address.starts_with("unix:");
}

std::string host_of(const std::string& address) { return address.substr(0, address.rfind(':')); }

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
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<internal::HoldResponse, internal::HoldRequest>* stream) override {
    return rpc::status_of([&] {
      if (!is_local(*context)) fail(ErrorKind::forbidden, "this call is for Unix sockets alone");
      change_holds(1);
      internal::HoldResponse response;
      response.set_is_private(server_.is_private_);
      stream->Write(response);
      for (internal::HoldRequest request; stream->Read(&request);) {
      }
      response.set_stopping(change_holds(-1));
      stream->Write(response);
    });
  }

 private:
  // Tells whether the server stops as a result.
  bool change_holds(int change) {
    const Access coordinator(server_.server_.shared);
    if (change > 0) server_.server_.shared.require_running();
    server_.holds_ += change;
    server_.keep_until_ = 0;
    return server_.stop_if_unused(coordinator);
  }

  Server& server_;
};

Server::Server(ServerOptions options)
    : lock_(options.database),
      socket_folder_(socket_parent()),
      is_private_(options.coordinator.is_private),
      server_(options.database, std::move(options.coordinator), std::move(options.keys),
              options.rate, options.insecure),
      keep_until_(steady_seconds() + kFirstHoldSeconds),
      local_address_("unix:" + (socket_folder_.path() / "server").string()),
      services_{make_tuner_service(server_), std::make_shared<DispatcherService>(),
                make_admin_service(server_), std::make_shared<LocalService>(*this)} {
  const std::string& outer = is_tcp(options.listen) ? options.listen : options.http;
  const bool has_keys = is_tcp(outer) && !options.insecure;
  {
    const Access coordinator(server_.shared);
    if (has_keys) server_.keys.prepare(host_of(outer), coordinator.store());
    // A server without keys checks no token, and may be that of another user of the database.
    if (has_keys || server_.ledger.is_accessible()) server_.ledger.reconcile(coordinator.store());
    server_.gate.set_tokens(coordinator.store().tokens.list());
  }
  if (has_keys) server_.shared.flush();
  if (!options.http.empty()) dashboard_.emplace(server_, options.http);
  listen(options.listen);
  try {
    if (has_keys && is_tcp(address_))
      server_.keys.publish(static_cast<int>(*parse_integer(split(address_, ':').back())));
    lock_.announce(local_address_);
  } catch (...) {
    shut_down();
    throw;
  }
}

void Server::listen(const std::string& address) {
  grpc::EnableDefaultHealthCheckService(true);
  // This links it in, for reflection.
  static_cast<void>(grpc::health::v1::HealthCheckRequest::descriptor());
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 2 * rpc::kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 2 * rpc::kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             rpc::kKeepaliveMs / 2);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 2 * rpc::kKeepaliveMs);
  builder.SetMaxReceiveMessageSize(rpc::kMaxRequestBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostThreads));
  // With gRPC's default of two, a busy server starts and ends a thread for most calls.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 64);
  for (const auto& service : services_) builder.RegisterService(service.get());
  for (auto& queue : queues_) queue = builder.AddCompletionQueue();
  builder.AddListeningPort(local_address_, grpc::InsecureServerCredentials());
  if (address.starts_with("unix:")) refuse_if_answering(address.substr(5));
  int port = 0;
  if (!address.empty()) {
    builder.AddListeningPort(address,
                             is_tcp(address) && !server_.insecure
                                 ? guarded_credentials(server_)
                                 : grpc::InsecureServerCredentials(),
                             &port);
  }

  const mode_t mask = umask(0077);  // Whoever can open a socket can do all.
  grpc_ = builder.BuildAndStart();
  umask(mask);
  if (!grpc_) {
    fail("cannot listen on {}: it is in use, or not ours to bind",
         address.empty() ? local_address_ : address);
  }
  best_calls_ =
      std::make_unique<BestCalls>(server_, static_cast<TunerBase&>(*services_[0]), *queues_[0]);
  sync_calls_ = std::make_unique<SyncCalls>(server_, static_cast<DispatcherService&>(*services_[1]),
                                            *queues_[1], !is_private_);
  for (const char* service : {"hone.v1.Tuner", "hone.v1.Dispatcher", "hone.v1.Admin"})
    grpc_->GetHealthCheckService()->SetServingStatus(service, true);
  address_ = is_tcp(address) ? fmt::format("{}:{}", host_of(address), port) : address;
}

Server::~Server() { shut_down(); }

void Server::shut_down() {
  Access(server_.shared).stop();
  dashboard_.reset();
  // Enough for watchers to get their last message. An idle connection uses up all that it is given.
  grpc_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(150));
  best_calls_.reset();
  sync_calls_.reset();
  server_.readers.close();
  Access(server_.shared).store().settle();
}

bool Server::stop_if_unused(const Access& coordinator) const {
  if (is_private_ && holds_ == 0 && coordinator->jobs().running_count() == 0 &&
      steady_seconds() > keep_until_) {
    coordinator.stop();
  }
  return server_.shared.stopping();
}

void Server::run(const std::function<bool()>& keep_going) {
  while (keep_going()) {
    Access coordinator(server_.shared);
    coordinator->tick();
    if (stop_if_unused(coordinator)) return;
    coordinator.await_news(kTickSeconds);
  }
  log_event("draining", "stopping, once the leases in hand are back");
  grpc_->GetHealthCheckService()->SetServingStatus(false);
  Access coordinator(server_.shared);
  for (const double deadline = steady_seconds() + kDrainSeconds;
       !coordinator->drain() && steady_seconds() < deadline && !server_.shared.stopping();) {
    coordinator.await_news(kTickSeconds);
    coordinator->tick();
  }
}

void Server::fail_jobs(const std::string& reason) {
  Access(server_.shared)->jobs().fail_all(reason);
}

void Server::lose_workers() { Access(server_.shared)->lose_workers(); }

}  // namespace hone
