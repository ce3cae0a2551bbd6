// hone-worker: measures candidates for a coordinator.
#include <unistd.h>

#include <array>
#include <csignal>
#include <random>

#include "base/command_line.h"
#include "base/log.h"
#include "base/signals.h"
#include "kernels/cpu/host.h"
#include "schema/address.h"
#include "worker/runner_main.h"
#include "worker/server_link.h"

namespace hone {
namespace {

// A back end's name offers all its targets, and a target's name only that one.
std::vector<Target> offered_targets(const std::string& target) {
  std::vector<Target> all = cpu::host_targets();
  if (target == name(Backend::cpu)) return all;
  return {resolve_target({.target = target}, {[&] { return all; }})};
}

WorkerInfo introduce(std::vector<Target> targets, const cpu::Compiler& compiler) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::random_device random;
  const int cores = targets.front().threads;
  return {fmt::format("{:08x}{:08x}", random(), random()),
          printable(fmt::format("{}:{}", host.data(), getpid())),
          std::move(targets),
          compiler.version(),
          {kProgramVersion},
          cores};
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  using namespace hone;
  if (argc == 2 && argv[1] == std::string_view(kRunnerFlag)) return run_runner();

  std::string server;
  std::string target = "cpu";
  bool insecure = false;
  bool is_private = false;
  CLI::App app("Compiles, verifies and times kernels for a hone-server.", "hone-worker");
  app.add_option("--server", server, "A loopback HOST:PORT, or unix:PATH")
      ->type_name("ADDRESS")
      ->required();
  app.add_option("--target", target, "What to offer: a back end, or one target's name")
      ->capture_default_str();
  app.add_flag("--insecure", insecure, "Allow loopback TCP, which has no TLS and no token");
  app.add_flag("--private", is_private)->group("");  // How a private server starts its own.
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  server = checked_address(server, insecure);
  std::vector<Target> targets = offered_targets(target);

  catch_stop_signals();
  if (is_private) end_with_parent(SIGTERM);
  cpu::CompileCache cache;
  const WorkerInfo info = introduce(std::move(targets), cache.compiler());
  log_line("offering {} to {}", describe(info.targets), server);
  // The link to our own file still works after an upgrade has replaced it.
  Evaluator evaluator(cache, "/proc/self/exe", info.parallel_builds);
  LeaseLoop(info, connect_to_server(server), evaluator, [] { return stop_requested(); }).run();
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-worker", error);
}
