// The workers that are attached, and which of them can take work.
#pragma once

#include <map>

#include "schema/lease.h"

namespace hone {

struct AttachedWorker {
  WorkerInfo info;     // It is empty for one that holds an earlier server's lease, until it calls.
  std::string device;  // Workers with the same kind of device share their time among the jobs.
  double last_seen = 0;
  Conditions conditions;
  std::string waiting_for;  // This is as in its last request.
};

// Tells whether `builder` can compile this workload for `worker`.
bool builds_for(const WorkerInfo& builder, const WorkerInfo& worker, const Workload& workload);

class Roster {
 public:
  using Workers = std::map<std::string, AttachedWorker>;

  Workers& workers() { return workers_; }
  const Workers& workers() const { return workers_; }

  // Notes a call, and tells whether the worker is new or has changed. Throws if there are `most`
  // others.
  bool note_call(const WorkerInfo& info, double now, size_t most);
  // Works out the next two lists again, after a worker has come, changed or gone.
  void refresh();
  // Lists the workers that can take work now.
  const std::vector<WorkerInfo>& available() const { return available_; }
  // Lists their distinct targets.
  const std::vector<Target>& offers() const { return offers_; }

  bool has_builder(const WorkerInfo& worker, const Workload& workload = {}) const;
  // Says why the worker cannot take work, or nothing if it can.
  std::string obstacle(const WorkerInfo& worker) const;
  // Says nothing unless the only workers that have the target cannot work.
  std::string obstacle(const TargetChoice& choice) const;

 private:
  Workers workers_;
  std::vector<WorkerInfo> available_;
  std::vector<Target> offers_;
};

}  // namespace hone
