// hone-bench: times a suite's exported kernels and oneDNN in turns. bench/run drives it, and
// docs/performance.md describes the method.
#include <fmt/core.h>

#include <cmath>

#include "base/command_line.h"
#include "base/numbers.h"
#include "bench/exported.h"
#include "bench/onednn.h"
#include "client/inputs.h"
#include "client/table.h"
#include "kernels/test_case.h"
#include "schema/workload_text.h"

namespace hone::bench {
namespace {

constexpr double kQuietDrift = 0.05;

struct Settings {
  std::string suite;
  std::string database;
  int threads = 1;
  int rounds = 61;
  bool retime = false;
};

struct Line {
  std::vector<std::string> names;  // Ours, then oneDNN's.
  double ours_us = 0;
  double theirs_us = 0;
  double speedup = 0;  // The median of the rounds' ratios.
  double reported_us = 0;
  double drift = 0;  // With --retime, how far oneDNN's own time has moved since before the finals.
};

Line measure(const Workload& workload, const Settings& settings) {
  const TestCase test(workload);
  const std::vector<std::string> options = {"--db", settings.database, "--threads",
                                            std::to_string(settings.threads)};
  const Contender theirs = best_onednn(workload, test.inputs(), settings.threads);
  double before_us = 0;
  if (settings.retime) {
    before_us = median(interleave({theirs}, settings.rounds)[0]);
    std::vector<std::string> arguments = {"tune", to_text(workload), "--trials", "1"};
    arguments.insert(arguments.end(), options.begin(), options.end());
    run_hone(arguments);
  }
  const Exported ours = export_kernel(workload, test.inputs(), options);
  const std::vector<std::vector<double>> times =
      interleave({ours.contender, theirs}, settings.rounds);
  for (const Contender& contender : {ours.contender, theirs}) {
    const Outcome outcome = test.judge(contender.output(), kDefaultMaxError);
    if (!outcome.ok()) fail("{} on '{}': {}", contender.name, to_text(workload), outcome.reason);
  }
  std::vector<double> ratios(times[0].size());
  for (size_t round = 0; round < ratios.size(); ++round)
    ratios[round] = times[1][round] / times[0][round];
  return {{ours.contender.name, theirs.name},
          median(times[0]),
          median(times[1]),
          median(ratios),
          ours.reported_us,
          settings.retime ? median(times[1]) / before_us - 1 : 0};
}

void run(const Settings& settings) {
  Table table({"workload", ">count", "family", ">Hone", ">oneDNN", ">speedup", ">best says",
               "oneDNN's kernel"});
  double log_speedups = 0;
  double ours = 0;
  double theirs = 0;
  std::vector<double> gaps;
  std::vector<double> quiet_gaps;
  for (const auto& [workload, count] : read_inputs({settings.suite})) {
    const Line line = measure(workload, settings);
    log_speedups += std::log(line.speedup);
    // Hone's share comes from the ratio, so that drift between turns does not enter the sum.
    theirs += static_cast<double>(count) * line.theirs_us;
    ours += static_cast<double>(count) * line.theirs_us / line.speedup;
    const double gap = line.reported_us / line.ours_us - 1;
    gaps.push_back(std::abs(gap));
    if (settings.retime && std::abs(line.drift) < kQuietDrift) quiet_gaps.push_back(gaps.back());
    table.add({to_text(workload), std::to_string(count), line.names[0], time_text(line.ours_us),
               time_text(line.theirs_us), fmt::format("{:.2f}x", line.speedup),
               fmt::format("{:+.1f}%", 100 * gap), line.names[1]});
  }
  fmt::print("{} against oneDNN {}, threads: {}\n{}", Path(settings.suite).filename().string(),
             onednn_version(), settings.threads, table.text());
  fmt::print("geometric mean {:.2f}x; summed by count {:.2f}x ({} against {})\n",
             std::exp(log_speedups / static_cast<double>(gaps.size())), theirs / ours,
             time_text(ours), time_text(theirs));
  fmt::print("`hone best` is off by {:.1f}% in the median and {:.1f}% at most", 100 * median(gaps),
             100 * quantile(gaps, 1));
  if (!quiet_gaps.empty()) {
    fmt::print("; {:.1f}% at most on the {} of {} lines where the host was quiet",
               100 * quantile(quiet_gaps, 1), quiet_gaps.size(), gaps.size());
  }
  fmt::print("\n\n");
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  hone::bench::Settings settings;
  CLI::App app("Times tuned kernels against oneDNN.", "hone-bench");
  app.add_option("SUITE", settings.suite, "A workload file")->required();
  app.add_option("--db", settings.database, "Where the suite has been tuned")->required();
  app.add_option("--threads", settings.threads)->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--rounds", settings.rounds)->check(CLI::PositiveNumber)->capture_default_str();
  app.add_flag(
      "--retime", settings.retime,
      "Hold each workload's finals again just before, so that the host has less time to drift");
  if (const std::optional<int> status = hone::parse_command_line(app, argc, argv)) return *status;
  hone::bench::run(settings);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench", error);
}
