// Lookup as the commands use it.
#pragma once

#include <vector>

#include "client/service/service.h"

namespace hone {

// One answer for each workload. With --require exact, anything less is an error.
std::vector<Answer> answers_for(const std::vector<CountedWorkload>& workloads,
                                const Options& options, bool with_programs = true,
                                Need need = Need::records);

}  // namespace hone
