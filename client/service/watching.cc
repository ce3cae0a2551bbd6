#include "client/service/watching.h"

#include "base/signals.h"
#include "client/output/output.h"
#include "client/output/progress.h"

namespace hone {

JobStatus watch_with_progress(Service& service, int64_t job, bool owned) {
  ProgressBar bar;
  bool cancelled = false;
  return service.watch(job, owned, [&](const JobStatus& update) {
    if (stop_requested() && owned && !std::exchange(cancelled, true)) {
      bar.clear();
      remark("stopping; confirming the best so far (Ctrl-C again leaves at once)");
      service.cancel(job);
    }
    bar.show(update);
    return owned || !stop_requested();
  });
}

}  // namespace hone
