// hone-bench-databases: times the kernels that several databases serve for a suite, in turns.
// bench/search drives it, and docs/search.md describes the method.
#include <cmath>

#include "base/command_line.h"
#include "base/numbers.h"
#include "bench/exported.h"
#include "client/import/inputs.h"
#include "client/output/table.h"
#include "kernels/verify/seeded_reference.h"
#include "schema/workload_text.h"

namespace hone::bench {
namespace {

// Where a kernel's buffers happen to lie changes its time by a few percent, so each is loaded anew.
constexpr int kLoads = 5;
constexpr int kRounds = 21;

struct Line {
  std::vector<std::string> matches;
  std::vector<double> ratios;  // Of each database's time over the first's.
  double first_us = 0;
};

Line measure(const Workload& workload, const std::vector<std::string>& databases, int threads) {
  const SeededReference test(workload);
  Line line{std::vector<std::string>(databases.size())};
  std::vector<std::vector<double>> ratios(databases.size());
  std::vector<double> first;
  for (int load = 0; load < kLoads; ++load) {
    std::vector<Contender> contenders;
    for (size_t i = 0; i < databases.size(); ++i) {
      const Exported exported = export_kernel(
          workload, test.inputs(), {"--db", databases[i], "--threads", std::to_string(threads)});
      contenders.push_back(exported.contender);
      line.matches[i] = exported.match;
    }
    const std::vector<std::vector<double>> times = interleave(contenders, kRounds);
    first.push_back(median(times[0]));
    for (size_t i = 0; i < databases.size(); ++i) {
      for (int round = 0; round < kRounds; ++round)
        ratios[i].push_back(times[i][round] / times[0][round]);
    }
  }
  for (const std::vector<double>& own : ratios) line.ratios.push_back(median(own));
  line.first_us = median(first);
  return line;
}

void run(const std::string& input, const std::vector<std::string>& databases, int threads) {
  std::vector<std::string> header = {"workload", ">time"};
  for (const std::string& database : databases)
    header.push_back(">" + Path(database).stem().string());
  Table table(header);
  const std::vector<CountedWorkload> suite = read_inputs({input}).workloads;
  std::vector<double> logs(databases.size());
  std::vector<double> sums(databases.size());
  for (const auto& [workload, count] : suite) {
    const Line line = measure(workload, databases, threads);
    std::vector<std::string> cells = {to_text(workload), time_text(line.first_us)};
    for (size_t i = 0; i < databases.size(); ++i) {
      cells.push_back(fmt::format("{} {:.3f}", line.matches[i], line.ratios[i]));
      logs[i] += std::log(line.ratios[i]) / static_cast<double>(suite.size());
      sums[i] += static_cast<double>(count) * line.first_us * line.ratios[i];
    }
    table.add(cells);
  }
  std::vector<std::string> means = {"geometric mean", ""};
  std::vector<std::string> totals = {"summed by count", time_text(sums[0])};
  for (size_t i = 0; i < databases.size(); ++i) {
    means.push_back(fmt::format("{:.3f}", std::exp(logs[i])));
    totals.push_back(fmt::format("{:.3f}", sums[i] / sums[0]));
  }
  table.add(means);
  table.add(totals);
  fmt::print("{}\n", table.text());
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  std::string input;
  std::vector<std::string> databases;
  int threads = 1;
  CLI::App app("Times what each database serves, over what the first does.",
               "hone-bench-databases");
  app.add_option("INPUT", input, "A workload, or a file of them")->required();
  app.add_option("DATABASE", databases)->required();
  app.add_option("--threads", threads)->check(CLI::PositiveNumber)->capture_default_str();
  if (const std::optional<int> status = hone::parse_command_line(app, argc, argv)) return *status;
  hone::bench::run(input, databases, threads);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench-databases", error);
}
