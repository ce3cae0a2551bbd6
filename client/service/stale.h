// What `hone tune --stale` tunes.
#pragma once

#include "client/commands/options.h"

namespace hone {

// A request for each target and cache mode that has bests whose family's code has changed, or that
// were timed with a compiler or driver which their target's workers no longer have. They share the
// options' time. The options' inputs, targets and cache mode narrow them, where given. It remarks
// on stale bests that no worker can take.
std::vector<JobRequest> stale_requests(const Options& options);

}  // namespace hone
