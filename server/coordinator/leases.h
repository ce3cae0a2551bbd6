// The leases that workers hold: opening them, taking in their reports, taking them back, and
// restoring them after a restart.
#pragma once

#include <set>

#include "server/coordinator/running_jobs.h"

namespace hone {

// This is the coordinator's side of a Lease.
struct ActiveLease {
  uint64_t id = 0;
  int64_t job = 0;
  std::shared_ptr<Tuning> tuning;
  Phase phase = Phase::search;
  std::vector<Entrant> entrants;
  std::vector<std::optional<Outcome>> outcomes;
  std::optional<double> last_report;
  std::string toolchain;
  Provenance provenance;
  std::optional<Lease> unsent;  // It is here while another worker builds its Programs.
  double charged_until = 0;
  double expiry = HUGE_VAL;  // It is then taken back even if its worker still calls.
};

// Gives how long one run of even a poor config may take, beyond the timeout of a small workload.
double longest_seconds(const Workload& workload, const Target& target);

class Leases {
 public:
  // All of these must outlive it.
  Leases(Store& store, const CoordinatorOptions& options, RunningJobs& jobs,
         CoordinatorCounts& counts);

  // The key is the id of the worker that holds the lease.
  const std::map<std::string, ActiveLease>& all() const { return held_; }
  // Gives null if the worker holds none.
  ActiveLease* held_by(const std::string& worker);

  // Completes `active`, which has its job, tuning, phase and entrants, and gives it to the worker.
  Lease open(ActiveLease active, const WorkerInfo& worker);
  // Stores the worker's lease as it goes out.
  void store(const std::string& worker);
  // Takes up the leases of an earlier server, whose workers the roster then expects.
  void restore(Roster& roster);

  // Adds to `stored` the entries that the store now has. The lease ends with its last report.
  void accept(AttachedWorker& worker, const Report& report, std::vector<size_t>& stored);
  // A lease is `lost` if its worker fell silent, which one of its entries may be to blame for.
  void take_back(const std::string& worker, bool lost);

  bool in_finals(const Problem& problem) const;
  // Gives the ids of the Programs that searches have out.
  std::set<std::string> being_measured(const Problem& problem) const;

 private:
  void accept_trial(ActiveLease& active, const Report& report);
  void accept_finals(ActiveLease& active);

  Store& store_;
  const CoordinatorOptions& options_;
  RunningJobs& jobs_;
  CoordinatorCounts& counts_;
  std::map<std::string, ActiveLease> held_;
  uint64_t last_id_;
};

}  // namespace hone
