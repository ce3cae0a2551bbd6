// The worker's life: ask for a lease, carry it out, report, and ask again.
#pragma once

#include <functional>
#include <optional>

#include "schema/lease.h"
#include "worker/evaluator.h"

namespace hone {

// One exchange with the coordinator. Throws `unavailable` when it cannot be reached.
using SyncCall = std::function<SyncReply(const SyncRequest&)>;

class LeaseLoop {
 public:
  LeaseLoop(WorkerInfo info, SyncCall sync, Evaluator& evaluator, std::function<bool()> stopping);

  // Until `stopping` is true. Outlasts a server that is away, and says goodbye if it can.
  void run();

 private:
  void carry_out(const Lease& lease);
  bool heartbeat();
  // Sends `request_`. Empty if the server cannot be reached.
  std::optional<SyncReply> try_sync();
  // The same, again and again until the server answers or the worker is stopping.
  std::optional<SyncReply> sync();

  SyncRequest request_;
  SyncCall sync_;
  Evaluator& evaluator_;
  std::function<bool()> stopping_;
  double last_sync_ = 0;
  bool reachable_ = true;
  bool keep_lease_ = false;
};

}  // namespace hone
