#include "tests/support/deployment.h"

#include "kernels/space/catalog.h"
#include "store/store.h"

namespace hone::test {

void store_best(const Path& database, const Problem& problem, int64_t unroll, int64_t when,
                const std::function<void(Finalist&)>& change) {
  const Catalog catalog(problem.workload, problem.target);
  Candidate candidate = catalog.default_candidate();
  if (unroll > 0) candidate = catalog.with_settings(candidate, {{"unroll", unroll}});
  const auto time_us = static_cast<double>(1000 - unroll);
  Finalist finalist{candidate, catalog.generate(candidate), time_us, 0, 1e-7};
  if (change) change(finalist);
  Store store = Store::open_for_writing(database);
  const int64_t job = store.jobs.add({.items = {{problem.workload, 1, problem.target}},
                                      .state = JobState::done,
                                      .created_ms = when});
  const Trial trial{.job = job,
                    .problem = problem,
                    .phase = Phase::final,
                    .candidate = candidate,
                    .program_id = finalist.program.id(),
                    .outcome = {.time_us = 1, .error = 0},
                    .provenance = {"w"},
                    .toolchain = "cc",
                    .created_ms = when};
  store.finals.add(problem, {trial}, {finalist});
  store.settle();
}

Handle<hone_snapshot> open_snapshot(const char* path) {
  hone_snapshot* snapshot = nullptr;
  hone_open(path, &snapshot);
  return {snapshot, hone_close};
}

Handle<const hone_best> look_up_in(const Handle<hone_snapshot>& snapshot, const char* workload,
                                   const char* options) {
  const hone_best* best = nullptr;
  hone_lookup(snapshot.get(), workload, options, &best);
  return {best, hone_best_free};
}

Handle<hone_kernel> load_from(const Handle<hone_snapshot>& snapshot, const char* workload,
                              const char* options) {
  hone_kernel* kernel = nullptr;
  hone_load(snapshot.get(), workload, options, &kernel);
  return {kernel, hone_kernel_free};
}

Handle<hone_layer> pack(const Handle<hone_kernel>& kernel, const std::vector<DLTensor>& constants,
                        void* stream) {
  hone_layer* layer = nullptr;
  hone_pack(kernel.get(), constants.data(), constants.size(), stream, &layer);
  return {layer, hone_layer_free};
}

DLTensor view(const Handle<hone_kernel>& kernel, hone_use use, size_t index, const void* data) {
  const hone_tensor* as = hone_kernel_tensor(kernel.get(), use, index);
  if (as == nullptr) fail("there is no such tensor: {}", hone_last_error());
  return {const_cast<void*>(data), as->device, as->ndim, as->dtype,
          const_cast<int64_t*>(as->shape)};
}

}  // namespace hone::test
