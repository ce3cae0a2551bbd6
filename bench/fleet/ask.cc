// hone-bench-ask: the queries of hone-bench-load. In that process they would wait for gRPC's
// polling behind a thousand made-up workers.
#include <ctime>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/scheduling.h"
#include "bench/fleet/queries.h"
#include "schema/rpc/channel.h"

int main(int argc, char** argv) try {
  using namespace hone;
  bench::QueryLoad load;
  std::string server;
  Path database;
  CLI::App app("Asks a server for the bests of a database at a steady rate.", "hone-bench-ask");
  app.add_option("--server", server, "A join string, or @FILE")->required();
  app.add_option("--db", database, "Has the tuned workloads")->required();
  add_number_option(app, "--queries", load.rate, 1, 20'000, "To ask each second")->required();
  add_number_option(app, "--batch", load.batch, 1, 1000, "Queries in each call (1)");
  add_duration_option(app, "--time", load.seconds, "For how long")->required();
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  // A real caller would not wait for the server's processors.
  prefer_short_turns();
  rpc::set_up_grpc();
  const std::vector<v1::GetBestRequest> requests = bench::requests_for(database);

  const double start = steady_seconds();
  const std::clock_t cpu_start = std::clock();
  const std::vector<double> waits =
      bench::ask_steadily(parse_endpoint(server, false), requests, load);
  const auto calls = static_cast<double>(waits.size());
  fmt::print(
      "{:.0f} queries/s, {} a call, median {:.2f} ms, p99 {:.1f} ms, {:.0f} us of the caller's CPU "
      "a call",
      calls * load.batch / (steady_seconds() - start), load.batch,
      1000 * waits.at(waits.size() / 2), 1000 * waits.at(waits.size() * 99 / 100),
      1e6 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC / calls);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench-ask", error);
}
