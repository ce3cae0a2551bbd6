// hone-bench: times a suite's exported kernels and a peer in turns. bench/run drives it, and
// docs/performance.md describes the method.
#include <fmt/core.h>

#include <cmath>

#include "base/command_line.h"
#include "base/numbers.h"
#include "bench/exported.h"
#include "bench/onednn.h"
#include "bench/opencl.h"
#include "client/inputs.h"
#include "client/table.h"
#include "kernels/test_case.h"
#include "schema/workload_text.h"

namespace hone::bench {
namespace {

struct Settings {
  std::string suite;
  std::string database;
  int threads = 1;
  int rounds = 61;
  int retimes = 0;
  bool opencl = false;

  std::vector<std::string> hone_options() const {
    return {"--db",      database,
            "--threads", std::to_string(threads),
            "--target",  opencl ? "opencl" : "cpu"};
  }
};

struct Line {
  std::vector<std::string> names;  // Ours, then the peer's.
  double ours_us = 0;
  double theirs_us = 0;
  double speedup = 0;  // The median of the rounds' ratios.
  double gap = 0;      // Of the time that `hone best` reports, from ours here.
};

Outcome judged(const Contender& contender, const Workload& workload, const TestCase& test) {
  contender.run();
  return test.judge({{Role::output, contender.output()}}, default_max_error(workload.out));
}

void require_right(const Contender& contender, const Workload& workload, const TestCase& test) {
  const Outcome outcome = judged(contender, workload, test);
  if (!outcome.ok()) fail("{} on '{}': {}", contender.name, to_text(workload), outcome.reason);
}

// oneDNN has no 1-bit kernels, so those are set against its u8s8. Without VNNI its int8 kernels
// saturate on full-range data; they are timed all the same.
Contender peer_for(Workload workload, const Settings& settings) {
  if (workload.dtype == DataType::b1) workload.dtype = DataType::u8s8;
  const TestCase test(workload);
  Contender peer = settings.opencl ? clblast_gemm(workload, test.inputs())
                                   : best_onednn(workload, test.inputs(), settings.threads);
  if (is_float(input_element(workload.dtype))) require_right(peer, workload, test);
  if (!judged(peer, workload, test).ok()) peer.name += " (inexact)";
  return peer;
}

Line measure(const Workload& workload, const TestCase& test, const Contender& theirs,
             const Settings& settings) {
  std::vector<std::string> options = settings.hone_options();
  options.insert(options.end(), {"--require", "exact"});
  const Exported ours =
      (settings.opencl ? export_opencl_kernel : export_kernel)(workload, test.inputs(), options);
  const std::vector<std::vector<double>> times =
      interleave({ours.contender, theirs}, settings.rounds);
  require_right(ours.contender, workload, test);
  std::vector<double> ratios(times[0].size());
  for (size_t round = 0; round < ratios.size(); ++round)
    ratios[round] = times[1][round] / times[0][round];
  return {{ours.contender.name, theirs.name},
          median(times[0]),
          median(times[1]),
          median(ratios),
          ours.reported_us / median(times[0]) - 1};
}

// A stored time is minutes old, and a shared host drifts further in minutes than the gap that we
// look for. So Hone's finals and this benchmark take turns, like any two things that are compared
// here.
double gap_in_turns(const Workload& workload, const TestCase& test, const Contender& theirs,
                    Settings settings) {
  std::vector<std::string> finals = settings.hone_options();
  finals.insert(finals.begin(), {"tune", to_text(workload), "--trials", "1"});
  settings.rounds = ceil_div(settings.rounds, 3);
  std::vector<double> gaps(settings.retimes);
  for (double& gap : gaps) {
    run_hone(finals);
    gap = measure(workload, test, theirs, settings).gap;
  }
  return median(gaps);
}

void run(const Settings& settings) {
  Table table({"workload", ">count", "family", ">Hone", ">peer", ">speedup", ">best says",
               ">in turns", "its kernel"});
  const std::vector<CountedWorkload> suite = read_inputs({settings.suite}).workloads;
  double log_speedups = 0;
  double ours = 0;
  double theirs = 0;
  for (const auto& [workload, count] : suite) {
    const TestCase test(workload);
    const Contender peer = peer_for(workload, settings);
    const Line line = measure(workload, test, peer, settings);
    log_speedups += std::log(line.speedup);
    // Hone's share comes from the ratio, so that drift between turns does not enter the sum.
    theirs += static_cast<double>(count) * line.theirs_us;
    ours += static_cast<double>(count) * line.theirs_us / line.speedup;
    const auto percent = [](double gap) { return fmt::format("{:+.1f}%", 100 * gap); };
    table.add({to_text(workload), std::to_string(count), line.names[0], time_text(line.ours_us),
               time_text(line.theirs_us), fmt::format("{:.2f}x", line.speedup), percent(line.gap),
               settings.retimes > 0 ? percent(gap_in_turns(workload, test, peer, settings)) : "",
               line.names[1]});
  }
  fmt::print("{} against {}\n{}", Path(settings.suite).filename().string(),
             settings.opencl
                 ? "CLBlast"
                 : fmt::format("oneDNN {}, threads: {}", onednn_version(), settings.threads),
             table.text());
  fmt::print("geometric mean {:.2f}x; summed by count {:.2f}x ({} against {})\n\n",
             std::exp(log_speedups / static_cast<double>(suite.size())), theirs / ours,
             time_text(ours), time_text(theirs));
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  hone::bench::Settings settings;
  CLI::App app("Times tuned kernels against oneDNN or CLBlast.", "hone-bench");
  app.add_option("SUITE", settings.suite, "A workload file")->required();
  app.add_option("--db", settings.database, "Where the suite has been tuned")->required();
  app.add_option("--threads", settings.threads)->check(CLI::PositiveNumber)->capture_default_str();
  app.add_flag("--opencl", settings.opencl, "On the OpenCL device, against CLBlast");
  app.add_option("--rounds", settings.rounds)->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--retimes", settings.retimes,
                 "How often to hold each workload's finals again, in turns with timing it")
      ->check(CLI::NonNegativeNumber);
  if (const std::optional<int> status = hone::parse_command_line(app, argc, argv)) return *status;
  hone::bench::run(settings);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench", error);
}
