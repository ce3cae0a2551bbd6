#include "bench/big_database.h"

#include "kernels/cpu/host.h"
#include "kernels/space/catalog.h"
#include "schema/workload_text.h"
#include "store/store.h"

namespace hone::bench {

std::vector<Workload> write_big_database(const Path& path) {
  constexpr int kWorkloads = 4000;
  constexpr int kTrialsOfEach = 250;
  const Target target = cpu::host_targets().at(0);
  Store store = Store::open_for_writing(path);
  std::vector<Workload> workloads;
  for (int i = 0; i < kWorkloads; ++i) {
    const Workload& workload = workloads.emplace_back(
        parse_workload(fmt::format("conv c={0} k={1} in={2}x{2} filter=3 pad=1 epilogue=bias+relu",
                                   16 * (1 + i % 20), 16 * (1 + i / 20 % 20), 7 * (1 + i / 400))));
    const Problem problem{workload, target};
    const Catalog catalog(workload, target);
    std::vector<Finalist> finalists;
    for (const int64_t unroll : {1, 2, 4}) {
      const Candidate each =
          catalog.with_settings(catalog.default_candidate(), {{"unroll", unroll}});
      if (finalists.empty() || finalists.back().candidate != each)
        finalists.push_back({each, catalog.generate(each), 100.0 + unroll, 0.01, 1e-6});
    }
    const int64_t job = store.jobs.add({.items = {{workload, 1, target}}, .state = JobState::done});
    const Trial trial{.job = job,
                      .problem = problem,
                      .candidate = finalists[0].candidate,
                      .program_id = finalists[0].program.id(),
                      .outcome = {.time_us = 101, .error = 1e-6},
                      .provenance = {"made-up"}};
    store.finals.add(problem, std::vector(kTrialsOfEach, trial), finalists);
  }
  store.settle();
  return workloads;
}

}  // namespace hone::bench
