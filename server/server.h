// A whole running server: the database's lock, the coordinator, and the gRPC services.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "base/files.h"
#include "server/services/dashboard.h"
#include "store/server_lock.h"

namespace grpc {
class Server;
class ServerCompletionQueue;
class Service;
}  // namespace grpc

namespace hone {

class BestCalls;
class SyncCalls;

struct ServerOptions {
  Path database;
  // These come from checked_address(), and may be empty.
  std::string listen;
  std::string http;
  bool insecure = false;  // They are loopback, and need neither TLS nor tokens.
  KeyOptions keys;
  int rate = 20'000;  // See Gate.
  // If it is private, the server ends when no client holds it and no job is running.
  CoordinatorOptions coordinator;
};

class Server {
 public:
  // Returns once it listens. Throws `unavailable` if another server has the database.
  explicit Server(ServerOptions options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Leaves the database as a single file. Running jobs go on under the next server.
  ~Server();

  // The Unix socket that the database's lock names.
  const std::string& local_address() const { return local_address_; }
  // Says where `listen` led, with the port that was given in place of port 0.
  const std::string& address() const { return address_; }

  // The result is empty without one.
  std::string dashboard_url() const { return dashboard_ ? dashboard_->url() : ""; }
  const Path& keys_folder() const { return server_.keys.folder(); }

  // Keeps time for the coordinator until a private server is done, or until `keep_going` is false
  // and the workers have had a moment to finish their leases.
  void run(const std::function<bool()>& keep_going);

  void fail_jobs(const std::string& reason);
  // Lends again what the workers held, without waiting for their silence to show.
  void lose_workers();

 private:
  class LocalService;

  void listen(const std::string& address);
  // The coordinator must be locked. Stops a private server that is no longer needed.
  bool stop_if_unused(const SharedCoordinator::Access& coordinator) const;
  void shut_down();

  ServerLock lock_;
  ScratchFolder socket_folder_;
  bool is_private_;
  ServerState server_;
  int holds_ = 0;      // Guarded by the coordinator's mutex, as is the next.
  double keep_until_;  // Gives the client that started a private server time to take hold of it.
  std::string local_address_;
  std::string address_;
  std::vector<std::shared_ptr<grpc::Service>> services_;  // The Tuner and the Dispatcher are first.
  std::array<std::unique_ptr<grpc::ServerCompletionQueue>, 2> queues_;
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<BestCalls> best_calls_;
  std::unique_ptr<SyncCalls> sync_calls_;
  std::optional<Dashboard> dashboard_;
};

}  // namespace hone
