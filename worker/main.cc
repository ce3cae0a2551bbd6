// hone-worker: measures candidates for a coordinator.
#include <atomic>
#include <csignal>
#include <future>

#include "base/command_line.h"
#include "base/log.h"
#include "base/signals.h"
#include "schema/address.h"
#include "worker/introduction.h"
#include "worker/runner_main.h"
#include "worker/server_link.h"

namespace hone {
namespace {

std::vector<Offer> find_offers(const std::string& target, CompileCache& cache) {
  if (!target.empty()) return offers_for({.target = target}, cache);
  const Survey found = survey(cache);
  if (found.offers.empty()) fail("{}", join(found.obstacles, "; "));
  for (const std::string& obstacle : found.obstacles) log_line("not offering {}", obstacle);
  return found.offers;
}

struct Settings {
  std::string server;
  Compiling compiling = Compiling::rather_elsewhere;
  bool is_private = false;
};

// Until a stop signal, or until one device's loop fails.
void serve(const std::vector<Offer>& offers, const Settings& settings, CompileCache& cache) {
  const std::string& server = settings.server;
  std::atomic<bool> failed = false;
  const auto serve_one = [&](const Offer& offer) {
    try {
      WorkerInfo info = introduce(offer, offers, settings.compiling, cache);
      // A private server's job is waiting, and its first trial will tell the same.
      if (!settings.is_private) {
        Evaluator tester(cache, this_program_again(), 1, offer.device);
        run_self_test(info, settings.compiling, tester);
      }
      if (info.fault.empty()) {
        log_line("offering {} to {}", describe(info.targets), server);
      } else {
        log_line("not offering {}: {}", describe(info.targets), info.fault);
      }
      Evaluator evaluator(cache, this_program_again(), info.parallel_builds, offer.device,
                          cooling_for(offer));
      LeaseLoop(info, connect_to_server(server), evaluator, [&] {
        return failed || stop_requested();
      }).run();
    } catch (...) {
      failed = true;
      throw;
    }
  };
  std::vector<std::future<void>> loops;
  loops.reserve(offers.size());
  for (const Offer& offer : offers)
    loops.push_back(std::async(std::launch::async, serve_one, std::cref(offer)));
  for (std::future<void>& loop : loops) loop.get();
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  using namespace hone;
  if (argc == 2 && argv[1] == std::string_view(kRunnerFlag)) return run_runner();

  Settings settings;
  std::string target;
  std::string compiling = name(settings.compiling);
  bool insecure = false;
  CLI::App app("Compiles, verifies and times kernels for a hone-server.", "hone-worker");
  app.add_option("--server", settings.server, "A loopback HOST:PORT, or unix:PATH")
      ->type_name("ADDRESS")
      ->required();
  app.add_option("--target", target,
                 "What to offer: a back end, or one target's name (every device)");
  app.add_option(
         "--compile", compiling,
         "Where CPU kernels are built; with auto, a board's go to another worker if one can")
      ->type_name("auto|here|elsewhere");
  app.add_flag("--insecure", insecure, "Allow loopback TCP, which has no TLS and no token");
  app.add_flag("--private", settings.is_private)
      ->group("");  // How a private server starts its own.
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  settings.server = checked_address(settings.server, insecure);
  settings.compiling = parse_enum<Compiling>("--compile", compiling);
  CompileCache cache;
  const std::vector<Offer> offers = find_offers(target, cache);

  catch_stop_signals();
  if (settings.is_private) end_with_parent(SIGTERM);
  serve(offers, settings, cache);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-worker", error);
}
