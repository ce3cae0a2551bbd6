// Made-up tuning results, and libhone as its users call it.
#pragma once

#include <hone/hone.h>

#include <functional>

#include "schema/trial.h"
#include "tests/support/programs.h"

namespace hone::test {

// Stores one job, with one trial and one finalist: the default with this `unroll`, if not 0, as
// `change` leaves it.
void store_best(const Path& database, const Problem& problem, int64_t unroll, int64_t when = 1,
                const std::function<void(Finalist&)>& change = {});

template <class Object>
using Handle = std::unique_ptr<Object, void (*)(Object*)>;

// These give null after a failure. A null path gives an empty snapshot.
Handle<hone_snapshot> open_snapshot(const char* path);
Handle<const hone_best> look_up_in(const Handle<hone_snapshot>& snapshot, const char* workload,
                                   const char* options = nullptr);
Handle<hone_kernel> load_from(const Handle<hone_snapshot>& snapshot, const char* workload,
                              const char* options = nullptr);
Handle<hone_layer> pack(const Handle<hone_kernel>& kernel, const std::vector<DLTensor>& constants,
                        void* stream = nullptr);

DLTensor view(const Handle<hone_kernel>& kernel, hone_use use, size_t index, const void* data);

}  // namespace hone::test
