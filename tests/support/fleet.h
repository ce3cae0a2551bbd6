// A server and its workers as separate programs, over TLS on loopback.
#pragma once

#include <csignal>

#include "tests/support/programs.h"

namespace hone::test {

class Fleet : public ProgramTest {
 protected:
  static std::string as(const std::string& role) { return "@fleet.db.keys/" + role + ".join"; }

  // On any free port at first, and then on the same one again.
  std::unique_ptr<Running> start_server(Arguments options = {}) {
    options.insert(options.begin(), {"hone-server", "--db", "fleet.db", "--listen", address_});
    auto server = start(options);
    EXPECT_TRUE(eventually([&] { return server->err().find("listening on") != std::string::npos; }))
        << server->err();
    address_ =
        split(split_words(server->err().substr(server->err().find("listening on")))[2], '"')[0];
    return server;
  }
  std::unique_ptr<Running> start_worker(Arguments options = {"--server", as("worker")}) const {
    options.insert(options.begin(), {"hone-worker", "--target", "cpu"});
    return start(options);
  }
  Json ask(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--server", as("admin"), "--json"});
    return hone(arguments).json();
  }
  bool has_workers(size_t count) const {
    return eventually([&] { return ask({"workers"})["workers"].size() == count; });
  }
  static void stop(Running& program) {
    program.send(SIGTERM);
    const Result result = program.finish();
    EXPECT_EQ(result.status, 0) << result.err;
  }

  std::string address_ = "127.0.0.1:0";
};

}  // namespace hone::test
