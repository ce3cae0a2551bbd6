// hone-worker: measures candidates for a coordinator.
#include <atomic>
#include <cmath>
#include <csignal>
#include <future>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/log.h"
#include "base/signals.h"
#include "kernels/runtime/device_lock.h"
#include "schema/address.h"
#include "worker/introduction.h"
#include "worker/report/report_main.h"
#include "worker/runner/runner_main.h"
#include "worker/runner/sandbox.h"
#include "worker/server_link.h"

namespace hone {
namespace {

std::vector<Offer> find_offers(const std::string& target, CompileCache& cache) {
  if (!target.empty()) return offers_for({.target = target}, cache);
  const Discovery found = discover_devices(cache);
  if (found.offers.empty()) fail("{}", join(found.obstacles, "; "));
  for (const std::string& obstacle : found.obstacles)
    log_event("not_offering", "not offering {reason}", {{"reason", obstacle}});
  return found.offers;
}

constexpr double kDrainSeconds = 5;

struct Settings {
  Endpoint server;
  Compiling compiling = Compiling::rather_elsewhere;
  double idle_seconds = HUGE_VAL;
  bool is_private = false;
  bool allows_custom = false;
};

WorkerInfo tested_introduction(const Offer& offer, const std::vector<Offer>& offers,
                               const Settings& settings, CompileCache& cache) {
  WorkerInfo info = introduce(offer, offers, settings.compiling, cache);
  info.allows_custom = settings.allows_custom;
  // A private server's job is waiting, and its first trial will tell the same.
  if (!settings.is_private) {
    Evaluator tester(cache, this_program_again(), 1, offer.device);
    run_self_test(info, settings.compiling, tester);
  }
  if (info.fault.empty()) {
    log_event("offering", "offering {targets} to {address}",
              {{"targets", describe(info.targets)}, {"address", settings.server.address}});
  } else {
    log_event("not_offering", "not offering {targets}: {reason}",
              {{"targets", describe(info.targets)}, {"reason", info.fault}});
  }
  return info;
}

// Serves until a stop signal, until no device has had work for long enough, or until one's loop
// fails.
void serve(const std::vector<Offer>& offers, const Settings& settings, CompileCache& cache) {
  std::atomic<bool> ending = false;
  std::atomic<size_t> untested = offers.size();
  std::atomic<double> last_work = 0;
  const auto stopping = [&] {
    if (untested == 0 && steady_seconds() > last_work + settings.idle_seconds &&
        !ending.exchange(true))
      log_event("idle", "no work for {seconds} s", {{"seconds", settings.idle_seconds}});
    return ending || stop_requested();
  };
  const LoopControl control{stopping, [&] { last_work = steady_seconds(); },
                            settings.is_private ? 0 : kDrainSeconds};
  const auto serve_one = [&](const Offer& offer) {
    try {
      const WorkerInfo info = tested_introduction(offer, offers, settings, cache);
      control.note_work();
      --untested;
      Evaluator evaluator(cache, this_program_again(), info.parallel_builds, offer.device,
                          cooling_for(offer));
      if (!LeaseLoop(info, connect_to_server(settings.server), evaluator, control).run() &&
          steady_seconds() > last_work + settings.idle_seconds) {
        fail("the server at {} never answered", settings.server.address);
      }
    } catch (...) {
      ending = true;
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
  if (argc > 1 && argv[1] == std::string_view(kReportFlag)) return run_report(argc, argv);

  Settings settings;
  std::string server = environment_variable("HONE_SERVER").value_or("");
  std::string target;
  std::string compiling = name(settings.compiling);
  bool insecure = false;
  CLI::App app("Compiles, verifies and times kernels for a hone-server.", "hone-worker");
  app.add_option("--server", server, "A join string, @FILE with one, or unix:PATH ($HONE_SERVER)")
      ->type_name("ADDRESS");
  app.add_option("--target", target,
                 "What to offer: a back end, or one target's name (every device)");
  app.add_option(
         "--compile", compiling,
         "Where CPU kernels are built; with auto, a board's go to another worker if one can")
      ->type_name("auto|here|elsewhere");
  add_duration_option(app, "--exit-when-idle", settings.idle_seconds,
                      "Exit after so long without work");
  app.add_flag("--allow-custom", settings.allows_custom,
               "Also build and run the kernels that users with the role custom write");
  app.add_flag("--insecure", insecure, "Allow a loopback HOST:PORT, with no TLS and no token");
  add_log_option(app);
  app.add_flag("--private", settings.is_private)
      ->group("");  // A private server starts its own worker with this.
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  if (server.empty()) reject("give --server, or set HONE_SERVER");
  settings.server = parse_endpoint(server, insecure);
  hide_secret(settings.server, argv);
  settings.compiling = parse_enum<Compiling>("--compile", compiling);
  CompileCache cache;
  const std::vector<Offer> offers = find_offers(target, cache);

  for (const std::string& gap : gaps_in_confinement(settings.allows_custom))
    log_event("unconfined", "{reason}", {{"reason", gap}});

  DeviceLock::join_team(settings.server.address);
  catch_stop_signals();
  if (settings.is_private) end_with_parent(SIGTERM);
  serve(offers, settings, cache);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-worker", error);
}
