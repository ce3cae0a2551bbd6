// Answers the workers' calls with the parts of this folder. It is plain code with the clock and the
// store passed in: it never blocks and is not thread-safe. See shared_coordinator.h.
#pragma once

#include "server/coordinator/plan_runs.h"
#include "server/coordinator/remote_builds.h"
#include "server/coordinator/scheduler.h"
#include "store/maintenance.h"

namespace hone {

class Coordinator {
 public:
  // Goes on with the jobs that an earlier server left running.
  Coordinator(Store& store, CoordinatorOptions options);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  RunningJobs& jobs() { return jobs_; }
  const RunningJobs& jobs() const { return jobs_; }
  PlanRuns& plan_runs() { return plan_runs_; }
  const CoordinatorOptions& options() const { return options_; }
  const CoordinatorCounts& counts() const { return counts_; }

  bool is_attached(const std::string& worker) const { return roster_.workers().contains(worker); }
  std::vector<WorkerStatus> workers() const;
  // Lists the distinct targets of the workers that can take work now.
  const std::vector<Target>& offers() const { return roster_.offers(); }

  SyncReply sync(const SyncRequest& request);
  // Applies the passing of time. Call it several times a second.
  void tick();
  // Takes every worker for lost at once, as when a private server's worker has died.
  void lose_workers();
  // Strikes out of the store, and running jobs forget what was struck out too.
  Tally strike(const Suspect& suspect);
  // Lends nothing more. Returns whether all that live workers held has come back.
  bool drain();

 private:
  void refund_wait(const SyncRequest& request);
  void note_roster_change();
  std::optional<Lease> next_lease(const AttachedWorker& worker);

  Store& store_;
  CoordinatorOptions options_;
  CoordinatorCounts counts_;
  Roster roster_;
  RunningJobs jobs_;
  Leases leases_;
  Scheduler scheduler_;
  RemoteBuilds builds_;
  PlanRuns plan_runs_{roster_};
};

}  // namespace hone
