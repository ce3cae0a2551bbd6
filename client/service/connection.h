// The way to a server, which outlasts that server's restarts.
#pragma once

#include <functional>
#include <memory>

#include "client/commands/options.h"
#include "client/service/local_server.h"
#include "schema/address.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace hone {

class Connection {
 public:
  // Connects to --server, or else to the server of --db. If that has none, `start` starts a private
  // one, and without it the result is null.
  static std::unique_ptr<Connection> open(const Options& options, bool start);

  // These may change with each attempt.
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  const std::string& address() const { return address_; }

  // Repeats `attempt` for some minutes, while the server is too busy, or is away after it had been
  // reached. A long attempt calls note_answer() to start those minutes again.
  void insist(const std::function<void()>& attempt);
  void note_answer() { trouble_since_.reset(); }

 private:
  Connection() = default;
  void connect(const Endpoint& server);
  void hold_again();

  Path database_;  // It is empty for --server.
  bool is_private_ = false;
  int restarts_ = 0;
  std::unique_ptr<ServerHold> hold_;  // Let go of last.
  std::string address_;
  std::shared_ptr<grpc::Channel> channel_;
  bool was_reached_ = false;
  std::optional<double> trouble_since_;
};

}  // namespace hone
