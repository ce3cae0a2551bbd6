// hone-bench-load: a large fleet and many queries on one server. docs/server.md has the method.
#include <ctime>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/signals.h"
#include "bench/big_database.h"
#include "bench/fleet/made_up_worker.h"
#include "bench/fleet/queries.h"
#include "bench/fleet/site.h"
#include "kernels/cpu/host.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "schema/workload_text.h"
#include "store/store.h"

namespace hone::bench {
namespace {

struct Load {
  int workers = 200;
  int queries = 5100;   // A second.
  int results = 600;    // A second, while the queries run.
  double seconds = 20;  // For each part.
  std::string strategy = "auto";
  Path database;
};

// Prints one line, of what happens in so many seconds.
void measure(const char* what, const Site& site, const MadeUpFleet* fleet,
             const std::vector<v1::GetBestRequest>& requests, const QueryLoad& queries) {
  throw_if_stopped();
  const size_t before = fleet == nullptr ? 0 : fleet->acknowledged().size();
  const double start = steady_seconds();
  const double server_start = site.cpu_seconds();
  const std::clock_t own_start = std::clock();
  std::vector<double> waits;
  if (queries.rate > 0) waits = ask_steadily(site.endpoint(TokenRole::read), requests, queries);
  sleep_seconds(start + queries.seconds - steady_seconds());
  const double taken = steady_seconds() - start;
  const double server_cores = (site.cpu_seconds() - server_start) / taken;
  const double own_cores = static_cast<double>(std::clock() - own_start) / CLOCKS_PER_SEC / taken;
  const double results =
      fleet == nullptr ? 0 : static_cast<double>(fleet->acknowledged().size() - before) / taken;
  fmt::print("{}:", what);
  if (fleet != nullptr) fmt::print(" {:.0f} results/s stored;", results);
  if (!waits.empty()) {
    fmt::print(" {:.0f} queries/s, {} a call, median {:.2f} ms, p99 {:.1f} ms;",
               static_cast<double>(waits.size()) * queries.batch / taken, queries.batch,
               1000 * waits[waits.size() / 2], 1000 * waits[waits.size() * 99 / 100]);
  }
  if (fleet == nullptr || waits.empty()) {
    fmt::print(" {:.0f} us of the server's CPU for each;",
               1e6 * server_cores / (results + static_cast<double>(waits.size()) / taken));
  }
  fmt::print(" the server takes {:.2f} cores and the load {:.2f}; the server's peak is {} MB\n",
             server_cores, own_cores, site.peak_memory() / 1'000'000);
  std::fflush(stdout);
}

void run(const Load& load) {
  Site site;
  std::vector<v1::GetBestRequest> requests;
  const std::string tuned_target = cpu::host_targets()[0].name();
  const Path original = load.database.empty() ? site.database() : load.database;
  if (!std::filesystem::exists(original)) write_big_database(original);
  if (original != site.database()) std::filesystem::copy_file(original, site.database());
  for (const Workload& workload :
       Store::open_for_reading(original).finals.tuned_workloads("", INT64_MAX)) {
    requests.emplace_back().mutable_workload()->set_text(to_text(workload));
    requests.back().mutable_target()->set_target(tuned_target);
  }
  site.start();
  fmt::print("each workload's first query: {:.2f} ms on average\n",
             1000 * ask_each(site.endpoint(TokenRole::read), requests));
  measure("queries alone", site, nullptr, requests, {load.queries, 1, load.seconds / 2});

  MadeUpFleet fleet(site.endpoint(TokenRole::worker), load.workers,
                    1.0 * load.workers / load.results);
  for (int job = 0; job < 4; ++job) {
    site.submit({distinct_workloads(500 * job, 500),
                 {{made_up_target().name()}},
                 {.strategy = parse_enum<Strategy>("--strategy", load.strategy), .trials = 100}});
  }
  sleep_seconds(load.seconds / 2);
  measure("with paced workers", site, &fleet, requests, {load.queries, 10, load.seconds});
  measure("with paced workers", site, &fleet, requests, {load.queries, 1, load.seconds});
  fleet.set_trial_seconds(10.0 * load.workers / load.results);
  sleep_seconds(1);
  measure("with slower ones", site, &fleet, requests, {load.queries, 1, load.seconds});
  fleet.set_trial_seconds(0);
  sleep_seconds(10.0 * load.workers / load.results);
  measure("workers at full speed", site, &fleet, requests, {.seconds = load.seconds});
  fleet.stop();
  site.stop();
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  using namespace hone;
  bench::Load load;
  CLI::App app("Measures one server under a large fleet and many queries.", "hone-bench-load");
  add_number_option(app, "--workers", load.workers, 1, 2000, "Made-up ones (200)");
  add_number_option(app, "--queries", load.queries, 1, 20'000, "To ask each second (5100)");
  add_number_option(app, "--results", load.results, 1, 20'000,
                    "To offer each second meanwhile (600)");
  add_duration_option(app, "--time", load.seconds, "For each part (20s)");
  app.add_option("--db", load.database, "Keeps the made-up database for the next run")
      ->type_name("FILE");
  app.add_option("--strategy", load.strategy, "Of the jobs (auto)");
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  catch_stop_signals();
  rpc::set_up_grpc();
  bench::run(load);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench-load", error);
}
