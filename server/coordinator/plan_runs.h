// Passes clients' runs of whole models to workers, ahead of any job's leases. A run lives only as
// long as its client's call, and nothing of it is stored.
#pragma once

#include "schema/plan_run.h"
#include "server/coordinator/roster.h"

namespace hone {

class PlanRuns {
 public:
  // The roster must outlive it.
  explicit PlanRuns(const Roster& roster);

  // Gives the run's id. Each outcome that the lease asks for has an entry of that number.
  uint64_t open(Lease lease, std::string data, size_t outcomes);
  // It is empty while the run goes on. Throws if it cannot end.
  std::optional<PlanResult> take_result(uint64_t id);
  void close(uint64_t id) { runs_.erase(id); }
  bool has_worker(const Lease& lease) const;

  // Gives a run for this worker, or some kernels to build for another that cannot.
  std::optional<Lease> lend(const WorkerInfo& worker);
  // The result is false if the request's lease is none of these.
  bool answer(const SyncRequest& request, SyncReply& reply);
  // Another worker gets what this one held.
  void release(const std::string& worker);

 private:
  struct Run {
    Lease lease;
    std::string data;
    std::vector<std::optional<Outcome>> outcomes;
    std::string result;
    std::string holder;
    std::vector<std::string> building;  // The holder builds these Programs, or else it measures.
    int losses = 0;

    bool is_done() const;
    bool is_built() const;
  };

  bool waits_for_binaries(const Run& run, const WorkerInfo& worker) const;
  static Lease lend_builds(Run& run);
  static void exchange_piece(Run& run, const SyncRequest& request, SyncReply& reply);

  const Roster& roster_;
  std::map<uint64_t, Run> runs_;
  uint64_t last_id_;
};

}  // namespace hone
