// The configs of a custom kernel: its knobs, less what its conditions forbid.
#pragma once

#include <memory>

#include "kernels/space/space.h"
#include "schema/custom/definition.h"

namespace hone::custom {

// The result is never empty: rejects, naming the condition that leaves nothing.
std::shared_ptr<const Space> space_of(const Workload& workload);

}  // namespace hone::custom
