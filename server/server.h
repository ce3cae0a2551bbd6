// A whole running server: the database's lock, the coordinator, and the gRPC services.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/files.h"
#include "schema/store/server_lock.h"
#include "server/shared_coordinator.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace hone {

struct ServerOptions {
  Path database;
  std::string listen;       // From checked_address(); empty for the local socket alone.
  bool is_private = false;  // Ends when no client holds it and no job is running.
  CoordinatorOptions coordinator;
};

class Server {
 public:
  // Returns once it listens. Throws `unavailable` if another server has the database.
  explicit Server(ServerOptions options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Ends the running jobs, and leaves the database as a single file.
  ~Server();

  // The Unix socket that the database's lock names.
  const std::string& local_address() const { return local_address_; }
  // Where `listen` led, with the port that was given in place of port 0.
  const std::string& address() const { return address_; }

  // Keeps time for the coordinator until `keep_going` is false or a private server is done.
  void run(const std::function<bool()>& keep_going);

  void fail_jobs(const std::string& reason);

 private:
  class LocalService;

  void listen(const std::string& address);
  // With the coordinator locked. Stops a private server that is no longer needed.
  bool stop_if_unused(const SharedCoordinator::Access& coordinator) const;

  ServerLock lock_;
  ScratchFolder socket_folder_;
  SharedCoordinator shared_;
  bool is_private_;
  int holds_ = 0;      // Guarded by the coordinator's mutex, as is the next.
  double keep_until_;  // Gives the client that started a private server time to take hold of it.
  std::string local_address_;
  std::string address_;
  std::vector<std::shared_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> grpc_;
};

}  // namespace hone
