// The worker's life: ask for a lease, carry it out, report, and ask again.
#pragma once

#include <functional>
#include <optional>

#include "schema/lease.h"
#include "worker/evaluator.h"

namespace hone {

// One exchange with the coordinator. Throws `unavailable` when it cannot be reached.
using SyncCall = std::function<SyncReply(const SyncRequest&)>;

struct LoopControl {
  std::function<bool()> stopping;
  std::function<void()> note_work = [] {};  // Called often while a lease is being carried out.
  // Once it is stopping, it may take so long to finish the trial in hand and deliver it.
  double drain_seconds = 0;
};

class LeaseLoop {
 public:
  LeaseLoop(WorkerInfo info, SyncCall sync, Evaluator& evaluator, LoopControl control);

  // It runs until it is stopping. Outlasts a server that is away, and says goodbye if it can.
  // Returns whether the server ever answered.
  bool run();

 private:
  void carry_out(const Lease& lease);
  // Sends a piece of a result, or without one gives a piece of the data.
  std::string exchange_piece(int64_t at, std::string result);
  bool heartbeat();
  bool has_to_stop();
  // Sends `request_`. Empty if the server cannot be reached, or is too busy.
  std::optional<SyncReply> try_sync();
  // Does the same again and again, until the server answers or the worker has to stop.
  std::optional<SyncReply> sync();

  SyncRequest request_;
  SyncCall sync_;
  Evaluator& evaluator_;
  LoopControl control_;
  double next_sync_ = 0;
  double pause_ = 0;  // After the last call, if that failed.
  std::optional<double> drain_end_;
  bool was_answered_ = false;
  bool keep_lease_ = false;
  int64_t acknowledged_ = 0;
};

}  // namespace hone
