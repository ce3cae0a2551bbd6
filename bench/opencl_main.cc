// hone-bench-opencl: times a suite's exported kernels and CLBlast in turns. bench/opencl drives it.
#include "base/command_line.h"
#include "base/numbers.h"
#include "bench/opencl.h"
#include "client/import/inputs.h"
#include "client/output/table.h"
#include "kernels/verify/seeded_reference.h"
#include "schema/workload_text.h"

namespace hone::bench {
namespace {

constexpr int kRounds = 21;

void run(const std::string& suite, const std::string& database) {
  Table table({"workload", "family", ">Hone", ">CLBlast", ">speedup"});
  for (const auto& [workload, count] : read_inputs({suite}).workloads) {
    const SeededReference test(workload);
    const std::vector<Contender> both = {
        export_opencl_kernel(workload, test.inputs(),
                             {"--db", database, "--target", "opencl", "--require", "exact"})
            .contender,
        clblast_gemm(workload, test.inputs())};
    const std::vector<std::vector<double>> times = interleave(both, kRounds);
    for (const Contender& each : both) {
      const Outcome outcome = test.judge({{Role::output, View::owning(each.output())}},
                                         default_max_error(workload.out));
      if (!outcome.ok()) fail("{} on '{}': {}", each.name, to_text(workload), outcome.reason);
    }
    std::vector<double> ratios(kRounds);
    for (int round = 0; round < kRounds; ++round) ratios[round] = times[1][round] / times[0][round];
    table.add({to_text(workload), both[0].name, time_text(median(times[0])),
               time_text(median(times[1])), fmt::format("{:.2f}x", median(ratios))});
  }
  fmt::print("{}", table.text());
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  std::string suite;
  std::string database;
  CLI::App app("Times tuned OpenCL kernels against CLBlast.", "hone-bench-opencl");
  app.add_option("SUITE", suite, "A workload file")->required();
  app.add_option("--db", database, "Where the suite has been tuned")->required();
  if (const std::optional<int> status = hone::parse_command_line(app, argc, argv)) return *status;
  hone::bench::run(suite, database);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench-opencl", error);
}
