// Leases that one worker compiles for another. The measurer's lease is opened as usual and held
// back, a builder gets a copy of it, and it goes out once it has all its binaries.
#pragma once

#include "server/coordinator/leases.h"

namespace hone {

class RemoteBuilds {
 public:
  // These must outlive it.
  RemoteBuilds(const Roster& roster, Leases& leases) : roster_(roster), leases_(leases) {}

  // Gives a copy of a held-back lease that this worker can build, if there is one.
  std::optional<Lease> lend(const WorkerInfo& builder);
  // Gives the id of the lease that the worker builds, or 0.
  uint64_t lease_of(const std::string& builder) const {
    return building_.contains(builder) ? building_.at(builder) : 0;
  }
  // Gives the worker that still waits for this one's binaries, or null.
  const AttachedWorker* measurer_for(const std::string& builder) const;

  void accept(const WorkerInfo& builder, const Binaries& binaries);
  // Another worker may then build the lease.
  void release(const std::string& builder) { building_.erase(builder); }
  // Compiling can take a machine down too, so the lease counts as lost.
  void lose(const std::string& builder);

 private:
  const Roster& roster_;
  Leases& leases_;
  std::map<std::string, uint64_t> building_;  // The key is the builder's id.
};

}  // namespace hone
