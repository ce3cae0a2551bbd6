// Finds users' own kernels by name and size. Records are keyed by a digest of the source, since a
// time and a verification hold for that source alone. A name means the tuned source that a job
// brought last.
#pragma once

#include "schema/answer.h"
#include "schema/bests.h"

namespace hone {

// Gives the workloads that a NamedKernel stands for, the smallest first. Any other workload stands
// for itself. `target` is a back end or a target's name that chooses among languages, or is empty.
// Throws `not_found` if no such kernel is tuned.
std::vector<Workload> kernels_for(const Bests& bests, const Workload& workload,
                                  const std::string& target = "");
// Does the same, and rejects a name that stands for several sizes.
Workload one_kernel_for(const Bests& bests, const Workload& workload,
                        const std::string& target = "");

// Gives a custom kernel its definition, if that is stored for any size.
Workload with_definition(const Bests& bests, const Workload& workload);

}  // namespace hone
