#include "worker/report/report_main.h"

#include <sys/utsname.h>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/resources.h"
#include "base/signals.h"
#include "kernels/space/catalog.h"
#include "schema/workload_text.h"
#include "worker/introduction.h"
#include "worker/report/kernel_set.h"

namespace hone {
namespace {

using Findings = nlohmann::ordered_json;

constexpr double kSecondsOfAHeat = 1;
constexpr double kTimeoutOfAHeat = 60;

Findings machine_described(const Discovery& found) {
  utsname system{};
  uname(&system);
  return {{"hone", HONE_VERSION},
          {"linux", &system.release[0]},
          {"memory_bytes", total_memory()},
          {"obstacles", found.obstacles},
          {"devices", Findings::array()}};
}

// It is empty if the time is up.
std::vector<Report> run_heat(Evaluator& evaluator, const Heat& heat, double deadline) {
  Lease lease{.target = heat.target,
              .phase = Phase::final,
              .timing_seconds = kSecondsOfAHeat,
              .timeout_seconds = kTimeoutOfAHeat};
  const Catalog catalog(heat.workload, heat.target);
  for (const Candidate& candidate : heat.candidates)
    lease.entries.push_back({catalog.generate(candidate), default_max_error(heat.workload.out)});
  for (size_t i = 0; i < heat.binaries.size(); ++i)
    lease.binaries[lease.entries[i].program.id()] = {read_file(heat.binaries[i], SIZE_MAX)};
  std::vector<Report> reports;
  evaluator.evaluate(
      lease, [&](std::vector<Report> all) { reports = std::move(all); },
      [&] { return !stop_requested() && steady_seconds() < deadline; });
  return reports;
}

Findings trial_described(const Heat& heat, const Report& report) {
  const Outcome& outcome = report.outcome;
  const Conditions& conditions = outcome.conditions;
  const auto figure = [](std::optional<double> value) {
    return value ? Findings(*value) : Findings();
  };
  return {{"workload", to_text(heat.workload)},
          {"threads", heat.target.threads},
          {"is_default", report.entry == 0},
          {"family", heat.candidates[report.entry].family},
          {"config", to_text(heat.candidates[report.entry].config)},
          {"status", name(outcome.status)},
          {"reason", outcome.reason},
          {"time_us", outcome.time_us},
          {"spread", outcome.spread},
          {"error", figure(outcome.error)},
          {"frequency_mhz", figure(conditions.frequency_mhz)},
          {"temperature_c", figure(conditions.temperature_c)},
          {"governor", conditions.governor},
          {"throttled", conditions.throttled},
          {"contended", conditions.contended}};
}

class BoardReport {
 public:
  BoardReport(Path kernels, Path out) : kernels_(std::move(kernels)), out_(std::move(out)) {}

  // The result is false if a kernel has failed, or none has run.
  bool run(double seconds, const std::string& target) {
    const double end = steady_seconds() + seconds;
    const Discovery found = discover_devices(cache_, target);
    findings_ = machine_described(found);
    save();
    for (size_t i = 0; i < found.offers.size(); ++i) {
      const double now = steady_seconds();
      measure(found.offers[i], now + (end - now) / static_cast<double>(found.offers.size() - i));
    }
    fmt::print("{} kernels passed, and {} failed. Please send back {}\n", passed_, failed_,
               out_.string());
    return failed_ == 0 && passed_ > 0;
  }

 private:
  void save() const {
    write_file(out_, findings_.dump(1, ' ', false, Findings::error_handler_t::replace));
  }

  void measure(const Offer& offer, double deadline) {
    fmt::print("{}\n", offer.targets[0].name());
    Findings& device = findings_["devices"].emplace_back();
    device = {{"target", offer.targets[0].name()},
              {"driver", is_host(offer.device.backend) ? "" : offer.toolchain},
              {"trials", Findings::array()},
              {"not_reached", Findings::array()}};
    Evaluator evaluator(cache_, this_program_again(), 1, offer.device, cooling_for(offer));
    for (const Heat& heat : heats_for(offer.targets[0], kernels_)) {
      const std::string label = fmt::format(
          "{}{}", to_text(heat.workload),
          heat.target.threads > 1 ? fmt::format(" on {} threads", heat.target.threads) : "");
      const std::vector<Report> reports = run_heat(evaluator, heat, deadline);
      if (reports.empty()) device["not_reached"].push_back(label);
      for (const Report& report : reports) {
        const Outcome& outcome = report.outcome;
        device["trials"].push_back(trial_described(heat, report));
        ++(outcome.ok() ? passed_ : failed_);
        if (!outcome.ok()) {
          fmt::print("  {:>13}  {}: {}\n", name(outcome.status), label,
                     printable(outcome.reason, 200));
        } else if (report.entry == 0) {
          fmt::print("  {:10.1f} us  {}\n", outcome.time_us, label);
        }
      }
      std::fflush(stdout);
      save();
    }
    if (const size_t left = device["not_reached"].size())
      fmt::print("  the time was up before {} more\n", left);
  }

  Path kernels_;
  Path out_;
  CompileCache cache_;
  Findings findings_;
  int passed_ = 0;
  int failed_ = 0;
};

}  // namespace

int run_report(int argc, char** argv) {
  std::string kernels;
  std::string out = "hone-report.json";
  std::string target;
  double seconds = 600;
  bool writes_kernels = false;
  CLI::App app("Verifies and times a fixed set of kernels on each device of this board.", "report");
  app.add_option(kReportFlag, kernels)->required()->group("");
  app.add_flag("--write-kernels", writes_kernels)->group("");  // scripts/board-archive uses this.
  app.add_option("--out", out, "The file to write (hone-report.json)")->type_name("FILE");
  app.add_option("--target", target, "Only this back end: cpu, opencl or cuda (all)");
  add_duration_option(app, "--time", seconds, "The most to take (10m)");
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  catch_stop_signals();
  if (!writes_kernels) return BoardReport(kernels, out).run(seconds, target) ? 0 : 1;
  CompileCache cache;
  write_kernel_set(kernels, cache);
  return 0;
}

}  // namespace hone
