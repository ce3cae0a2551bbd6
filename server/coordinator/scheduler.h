// Decides what a free worker gets next: finals first, and else a search of the job that is furthest
// behind.
#pragma once

#include "server/coordinator/fair_share.h"
#include "server/coordinator/leases.h"

namespace hone {

class Scheduler {
 public:
  // All of these must outlive it.
  Scheduler(const Store& store, const CoordinatorOptions& options, RunningJobs& jobs,
            Leases& leases)
      : store_(store), options_(options), jobs_(jobs), leases_(leases) {}

  // Opens a lease for a worker that holds none, if any job has work for it.
  std::optional<Lease> lend(const AttachedWorker& worker);
  // Counts the worker's time up to then against the job whose lease it holds.
  void charge(const AttachedWorker& worker, double until);
  // Tells whether the worker should go on with this lease.
  bool is_wanted(const ActiveLease& active, const WorkerInfo& worker) const;
  void forget(int64_t job);

 private:
  struct DueFinals {
    int64_t job = 0;
    std::shared_ptr<Tuning> tuning;
  };

  DueFinals waiting_finals(const WorkerInfo& worker) const;
  Lease lend_finals(const DueFinals& due, const WorkerInfo& worker);
  std::optional<Lease> lend_search(int64_t id, const WorkerInfo& worker);

  const Store& store_;
  const CoordinatorOptions& options_;
  RunningJobs& jobs_;
  Leases& leases_;
  std::map<std::string, FairShare> shares_;  // The key is a kind of device.
  double thinking_ = 0;  // This is the share of recent time that went into choosing leases.
  double thought_until_ = 0;
};

}  // namespace hone
