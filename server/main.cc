// hone-server: the coordinator.
#include <csignal>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/resources.h"
#include "base/scheduling.h"
#include "base/signals.h"
#include "schema/address.h"
#include "schema/rpc/channel.h"
#include "server/private_worker.h"
#include "server/server.h"

#ifdef HONE_USES_MIMALLOC
#include <mimalloc-new-delete.h>
#endif

namespace hone {
namespace {

void add_key_options(CLI::App& app, KeyOptions& keys, CLI::Option* insecure) {
  const auto add_tokens = [&keys](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t equals = text.find('=');
      // What is too long for a role may be a secret, so it is not repeated.
      if (equals > 8) reject("--token takes ROLE=FILE");
      const auto role = parse_enum<TokenRole>("role", text.substr(0, equals));
      if (!keys.tokens.emplace(role, text.substr(equals + 1)).second)
        reject("--token gives the role {} twice", name(role));
    }
  };
  app.add_option("--host", keys.hosts, "A name that others reach it by; join strings get the first")
      ->allow_extra_args(false)
      ->type_name("NAME")
      ->excludes(insecure);
  app.add_option("--certificate", keys.certificate, "Your own certificate chain, as PEM")
      ->type_name("FILE")
      ->excludes(insecure);
  app.add_option("--key", keys.key, "Its key, as PEM")->type_name("FILE")->excludes(insecure);
  app.add_option_function<std::vector<std::string>>("--token", add_tokens,
                                                    "Your own token for a role, from a file")
      ->allow_extra_args(false)
      ->type_name("ROLE=FILE")
      ->excludes(insecure);
}

void serve(const ServerOptions& options) {
  catch_stop_signals();
  // A browser that hangs up, and a limit on the size of files, are errors like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A private server's worker would inherit both.
  if (!options.coordinator.is_private) {
    allow_more_open_files();
    prefer_short_turns();
  }
  rpc::set_up_grpc();
  Server server(options);
  if (!options.insecure && std::filesystem::exists(server.keys_folder()))
    log_event("keys", "the join strings are in {folder}",
              {{"folder", server.keys_folder().string()}});
  if (!options.http.empty())
    log_event("dashboard", "the dashboard is at {url}", {{"url", server.dashboard_url()}});
  log_event("listening", "listening on {address}",
            {{"address", options.listen.empty() ? server.local_address() : server.address()}});
  std::optional<PrivateWorker> worker;
  if (options.coordinator.is_private) worker.emplace(server.local_address());
  server.run([&] {
    if (const auto death = worker && !stop_requested() ? worker->revive() : std::nullopt) {
      if (death->is_hopeless) server.fail_jobs(death->reason);
      server.lose_workers();
    }
    return !stop_requested();
  });
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  using namespace hone;
  ServerOptions options{.database = "hone.db", .coordinator = {.clock = steady_seconds}};
  CLI::App app("Coordinates tuning jobs and stores their results.", "hone-server");
  app.add_option("--db", options.database, "The database; made if it is missing")
      ->type_name("FILE")
      ->capture_default_str();
  app.add_option("--listen", options.listen, "For workers and clients: HOST:PORT, or unix:PATH")
      ->type_name("ADDRESS");
  app.add_option("--http", options.http, "For the dashboard and the metrics")
      ->type_name("HOST:PORT");
  add_key_options(
      app, options.keys,
      app.add_flag("--insecure", options.insecure, "No TLS and no tokens; on loopback only"));
  add_number_option(app, "--rate", options.rate, 1, 1'000'000'000,
                    "Queries a second for each token; other calls count as many (20000)");
  add_duration_option(app, "--worker-timeout", options.coordinator.silence_seconds,
                      "After which a silent worker's lease goes to another (15s)");
  add_log_option(app);
  // `hone` starts its own server with this.
  app.add_flag("--private", options.coordinator.is_private)->group("");
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  if (options.coordinator.silence_seconds < 2) reject("--worker-timeout must be at least 2s");
  if (options.http.starts_with("unix:")) reject("--http takes HOST:PORT");
  for (std::string* address : {&options.listen, &options.http}) {
    if (!address->empty()) *address = checked_address(*address, options.insecure);
  }
  serve(options);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-server", error);
}
