// hone-bench-load: a large fleet and many queries on one server. docs/server.md has the method.
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/resources.h"
#include "base/scheduling.h"
#include "base/signals.h"
#include "bench/big_database.h"
#include "bench/fleet/made_up_worker.h"
#include "bench/fleet/queries.h"
#include "bench/fleet/site.h"
#include "schema/rpc/channel.h"

namespace hone::bench {
namespace {

struct Load {
  int workers = 1000;
  int queries = 5100;   // A second.
  int results = 1100;   // A second.
  double seconds = 20;  // For each part.
  std::string strategy = "auto";
  Path database;
};

// Gives the line that hone-bench-ask prints.
std::string ask(const Site& site, const Load& load, int batch) {
  const Finished finished =
      *run_command({{own_program("hone-bench-ask"), "--server", site.join_file(TokenRole::read),
                     "--db", load.database, "--queries", std::to_string(load.queries), "--batch",
                     std::to_string(batch), "--time", fmt::format("{}s", load.seconds)}});
  if (!finished.exit.ok()) fail("{}", finished.output);
  return finished.output;
}

// Prints one line, of what happens in a part. With a `batch` of 0 there are no queries.
void measure(const char* what, const Site& site, const Load& load, const MadeUpFleet* fleet,
             int batch) {
  throw_if_stopped();
  const auto stored = [&] { return fleet == nullptr ? 0 : fleet->acknowledged().size(); };
  const size_t before = stored();
  const double start = steady_seconds();
  const double server_start = site.cpu_seconds();
  const std::clock_t own_start = std::clock();
  const std::string queries = batch > 0 ? ask(site, load, batch) : "no queries";
  sleep_seconds(start + load.seconds - steady_seconds());
  const double taken = steady_seconds() - start;
  const double server_seconds = site.cpu_seconds() - server_start;
  const auto results = static_cast<double>(stored() - before);
  fmt::print("{}: {}; {:.0f} results/s stored;", what, queries, results / taken);
  if (fleet == nullptr || batch == 0) {
    fmt::print(" {:.0f} us of the server's CPU for each;",
               1e6 * server_seconds / (batch == 0 ? results : load.queries * load.seconds / batch));
  }
  fmt::print(" the server takes {:.2f} cores and the workers {:.2f}; the server's peak is {} MB\n",
             server_seconds / taken,
             static_cast<double>(std::clock() - own_start) / CLOCKS_PER_SEC / taken,
             site.peak_memory() / 1'000'000);
  std::fflush(stdout);
}

void run(Load load) {
  Site site;
  const ScratchFolder scratch;
  if (load.database.empty()) load.database = scratch.path() / "big.db";
  if (!std::filesystem::exists(load.database)) write_big_database(load.database);
  std::filesystem::copy_file(load.database, site.database());
  site.start();
  fmt::print("each workload's first query: {:.2f} ms on average\n",
             1000 * ask_each(site.endpoint(TokenRole::read), requests_for(load.database)));
  measure("no workers", site, load, nullptr, 1);

  // Real workers are on other machines, where they take no processor from the queries. Linux may
  // share the processors out by session first, and only then by thread.
  std::ofstream("/proc/self/autogroup") << 10;
  std::optional<MadeUpFleet> fleet;
  std::thread([&] {
    yield_to_other_threads();
    fleet.emplace(site.endpoint(TokenRole::worker), load.workers,
                  1.0 * load.workers / load.results);
  }).join();
  for (int job = 0; job < 4; ++job) {
    site.submit({distinct_workloads(500 * job, 500),
                 {{made_up_target().name()}},
                 {.strategy = parse_enum<Strategy>("--strategy", load.strategy), .trials = 100}});
  }
  sleep_seconds(load.seconds);
  for (const int batch : {0, 10, 1}) measure("paced workers", site, load, &*fleet, batch);
  fleet->set_trial_seconds(0);
  sleep_seconds(1.0 * load.workers / load.results);
  measure("workers at full speed", site, load, &*fleet, 0);
  fleet->stop();
  site.stop();
}

// `run` lowers its session's priority, which must not be that of the user's terminal.
int run_in_own_session(std::vector<std::string> arguments) {
  arguments[0] = this_program_again();
  Process again({.arguments = std::move(arguments), .descriptors = {{1, 1}, {2, 2}}});
  for (bool has_passed_on = false;;) {
    if (const std::optional<Exit> exit = again.wait(0.1)) return exit->ok() ? 0 : 1;
    if (stop_requested() && !std::exchange(has_passed_on, true)) again.send(SIGTERM);
  }
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  using namespace hone;
  bench::Load load;
  CLI::App app("Measures one server under a large fleet and many queries.", "hone-bench-load");
  add_number_option(app, "--workers", load.workers, 1, 2000, "Made-up ones (1000)");
  add_number_option(app, "--queries", load.queries, 1, 20'000, "To ask each second (5100)");
  add_number_option(app, "--results", load.results, 1, 20'000, "To offer each second (1100)");
  add_duration_option(app, "--time", load.seconds, "For each part (20s)");
  app.add_option("--db", load.database, "Keeps the made-up database for the next run")
      ->type_name("FILE");
  app.add_option("--strategy", load.strategy, "Of the jobs (auto)");
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  catch_stop_signals();
  if (getsid(0) != getpid()) return bench::run_in_own_session({argv, argv + argc});
  allow_more_open_files();
  rpc::set_up_grpc();
  bench::run(load);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench-load", error);
}
