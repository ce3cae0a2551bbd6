// A link between two ports of loopback, which can be cut.
#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "base/files.h"

namespace hone::bench {

class Relay {
 public:
  explicit Relay(int server_port);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  int port() const { return port_; }

  // What happens to the connections that are open now.
  enum class Cut {
    none,
    closed,
    silent,  // Neither end is told, as when a NAT forgets them.
    deaf     // Requests still arrive, and their answers do not.
  };
  void cut(Cut how) { cut_ = how; }

 private:
  struct Link {
    Descriptor client;
    Descriptor server;
    Cut state = Cut::none;
  };
  void run();
  void accept_one();

  int server_port_;
  Descriptor listener_;
  int port_ = 0;
  std::list<Link> links_;
  std::atomic<Cut> cut_ = Cut::none;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace hone::bench
