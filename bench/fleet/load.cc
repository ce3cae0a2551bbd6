// hone-bench-load: a large fleet and many queries on one server. docs/server.md has the method.
#include <algorithm>
#include <future>
#include <random>

#include "base/clock.h"
#include "base/command_line.h"
#include "bench/big_database.h"
#include "bench/fleet/made_up_worker.h"
#include "bench/fleet/site.h"
#include "kernels/cpu/host.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "schema/workload_text.h"

namespace hone::bench {
namespace {

struct Load {
  int workers = 200;
  int queries = 5500;   // A second.
  int results = 550;    // A second, while the queries run.
  double seconds = 20;  // For each of the two parts.
  std::string strategy = "auto";
};

constexpr int kClients = 16;

// Each query's time counts from when it was due, so that a stall shows in all that it holds up.
std::vector<double> ask(const Endpoint& server, const std::vector<v1::GetBestRequest>& requests,
                        double interval, double seconds, int client) {
  v1::Tuner::Stub stub(rpc::open_channel(server));
  std::mt19937 random(client);
  const auto ask_one = [&] {
    v1::Best best;
    rpc::check(stub.GetBest(rpc::context_with_deadline(60).get(),
                            requests[random() % requests.size()], &best),
               server.address);
    if (best.match() != v1::MATCH_EXACT) fail("a tuned workload had no exact match");
  };
  ask_one();
  std::vector<double> waits;
  const double start = steady_seconds() + 0.5 + interval * client / kClients;
  for (int64_t asked = 0; static_cast<double>(asked) * interval < seconds; ++asked) {
    const double due = start + static_cast<double>(asked) * interval;
    sleep_seconds(due - steady_seconds());
    ask_one();
    waits.push_back(steady_seconds() - due);
  }
  return waits;
}

std::vector<double> ask_together(const Site& site, const std::vector<v1::GetBestRequest>& requests,
                                 int rate, double seconds) {
  std::vector<std::future<std::vector<double>>> clients(kClients);
  for (int client = 0; client < kClients; ++client) {
    clients[client] = std::async(std::launch::async, ask, site.endpoint(TokenRole::read),
                                 std::cref(requests), double{kClients} / rate, seconds, client);
  }
  std::vector<double> waits;
  for (auto& client : clients) std::ranges::copy(client.get(), std::back_inserter(waits));
  std::ranges::sort(waits);
  return waits;
}

void run(const Load& load) {
  Site site;
  std::vector<v1::GetBestRequest> requests;
  const std::string tuned_target = cpu::host_targets()[0].name();
  for (const Workload& workload : write_big_database(site.database())) {
    requests.emplace_back().mutable_workload()->set_text(to_text(workload));
    requests.back().mutable_target()->set_target(tuned_target);
  }
  site.start();
  const auto measure = [&](const char* what, const MadeUpFleet* fleet, int rate, double seconds) {
    const size_t before = fleet == nullptr ? 0 : fleet->acknowledged().size();
    const double start = steady_seconds();
    const std::vector<double> waits =
        rate == 0 ? std::vector<double>() : ask_together(site, requests, rate, seconds);
    sleep_seconds(start + seconds - steady_seconds());
    const double taken = steady_seconds() - start;
    fmt::print("{}:", what);
    if (fleet != nullptr)
      fmt::print(" {:.0f} results/s stored;",
                 static_cast<double>(fleet->acknowledged().size() - before) / taken);
    if (rate > 0) {
      fmt::print(" {:.0f} queries/s, median {:.2f} ms, p99 {:.1f} ms;",
                 static_cast<double>(waits.size()) / (taken - 0.5), 1000 * waits[waits.size() / 2],
                 1000 * waits[waits.size() * 99 / 100]);
    }
    fmt::print(" the server's peak is {} MB\n", site.peak_memory() / 1'000'000);
    std::fflush(stdout);
  };
  measure("queries alone, from a cold start", nullptr, load.queries, load.seconds / 2);

  MadeUpFleet fleet(site.endpoint(TokenRole::worker), load.workers,
                    1.0 * load.workers / load.results);
  for (int job = 0; job < 4; ++job) {
    site.submit({distinct_workloads(500 * job, 500),
                 {{made_up_target().name()}},
                 {.strategy = parse_enum<Strategy>("--strategy", load.strategy), .trials = 100}});
  }
  sleep_seconds(load.seconds / 2);
  measure("queries and paced workers", &fleet, load.queries, load.seconds);
  fleet.set_trial_seconds(0);
  measure("workers at full speed", &fleet, 0, load.seconds);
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
  add_number_option(app, "--queries", load.queries, 1, 20'000, "To ask each second (5500)");
  add_number_option(app, "--results", load.results, 1, 20'000,
                    "To offer each second meanwhile (550)");
  add_duration_option(app, "--time", load.seconds, "For each part (20s)");
  app.add_option("--strategy", load.strategy, "Of the jobs (auto)");
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  rpc::quiet_grpc();
  bench::run(load);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench-load", error);
}
