// hone-server: the coordinator.
#include "base/clock.h"
#include "base/command_line.h"
#include "base/log.h"
#include "base/signals.h"
#include "schema/address.h"
#include "schema/rpc/channel.h"
#include "server/private_worker.h"
#include "server/server.h"

int main(int argc, char** argv) try {
  using namespace hone;
  ServerOptions options{.database = "hone.db", .coordinator = {.clock = steady_seconds}};
  bool insecure = false;
  CLI::App app("Coordinates tuning jobs and stores their results.", "hone-server");
  app.add_option("--db", options.database, "The database; made if it is missing")
      ->type_name("FILE")
      ->capture_default_str();
  app.add_option("--listen", options.listen, "A loopback HOST:PORT, or unix:PATH")
      ->type_name("ADDRESS");
  app.add_flag("--insecure", insecure, "Allow loopback TCP, which has no TLS and no token");
  app.add_flag("--private", options.is_private)->group("");  // How `hone` starts its own.
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  if (!options.listen.empty()) options.listen = checked_address(options.listen, insecure);

  catch_stop_signals();
  rpc::quiet_grpc();
  Server server(options);
  log_line("listening on {}", options.listen.empty() ? server.local_address() : server.address());
  std::optional<PrivateWorker> worker;
  if (options.is_private) worker.emplace(server.local_address());
  server.run([&] {
    if (const auto reason = worker ? worker->revive() : std::nullopt) server.fail_jobs(*reason);
    return !stop_requested();
  });
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-server", error);
}
