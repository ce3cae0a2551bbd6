// Follows a job to its end, with its progress on standard error.
#pragma once

#include "client/service/service.h"

namespace hone {

// Ctrl-C cancels a job that this command submitted, and only stops the watch of any other.
JobStatus watch_with_progress(Service& service, int64_t job, bool owned);

}  // namespace hone
