// The read-only pages and the metrics, over HTTP. See docs/dashboard.md.
#pragma once

#include <memory>
#include <thread>

#include "server/services/server_state.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace hone {

class Dashboard {
 public:
  // Returns once it listens at HOST:PORT. Unless the server is insecure, its keys are prepared.
  Dashboard(ServerState& server, const std::string& address);
  Dashboard(const Dashboard&) = delete;
  Dashboard& operator=(const Dashboard&) = delete;
  ~Dashboard();

  const std::string& url() const { return url_; }

 private:
  std::unique_ptr<httplib::Server> http_;
  std::string url_;
  std::thread thread_;
};

// The token in an "Authorization" header: a Bearer's, or Basic's password, which may be a whole
// join string. Empty if there is none.
std::string token_in_header(const std::string& header);

}  // namespace hone
