// Users' own kernels, as one family on every back end. See docs/custom.md.
#pragma once

#include "kernels/space/family.h"

namespace hone::custom {

const Family& custom_family();

// Rejects a kernel whose space is empty or too intricate, and one without a reference unless that
// is allowed. A space is remembered for a while, so this also saves later callers its time.
void require_tunable(const Workload& workload, bool allow_unverified);

}  // namespace hone::custom
