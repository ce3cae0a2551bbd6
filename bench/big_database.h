// A database of made-up results, as large as a team's after years.
#pragma once

#include "base/files.h"
#include "schema/workload.h"

namespace hone::bench {

// A million trials of 4,000 workloads on this machine's CPU, each with up to three finalists.
std::vector<Workload> write_big_database(const Path& path);

}  // namespace hone::bench
