// A running job: which of its items to tune next, for how long, and when it is over.
//
// A worker stays with one item until its finals, so that it keeps the reference result, and a job
// that is cut short has settled all but its last item. Those with most to win go first, and each
// takes its share of the time that is left, so that what one does not use goes to the others.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "server/jobs/shares.h"
#include "server/jobs/tuning.h"

namespace hone {

// This is how a job's message begins while it lacks a worker.
constexpr const char* kWaiting = "waiting for a worker of ";

// Validates a request and merges equal workloads. The job has no items yet.
JobRecord plan_job(const JobRequest& request, const Families& families);
// Gives it an item for each workload on each of `targets`, which its choices have turned out to
// mean.
JobRecord with_items(JobRecord job, const std::vector<Target>& targets, const Families& families);

// Tells whether the worker can measure for `target`, and has the memory for `workload` too.
bool can_serve(const WorkerInfo& worker, const Target& target);
bool can_serve(const WorkerInfo& worker, const Target& target, const Workload& workload);

class Job {
 public:
  // The store and the families must outlive it. It does nothing until it is started.
  Job(JobRecord record, const Store& store, const Families& families)
      : record_(std::move(record)), store_(store), families_(families) {}

  // Goes on from where `record` stands, which has items, and forgets all else.
  void start(JobRecord record, double now);

  const JobRecord& record() const { return record_; }
  bool ended() const { return record_.state != JobState::running; }
  bool is_placed() const { return !record_.items.empty(); }
  bool is_cancelled() const { return cancelled_; }
  JobStatus status(double now) const;
  void set_needs_watcher() { record_.needs_watcher = true; }
  // The items that have been settled since the last call.
  std::vector<size_t> take_settled() { return std::exchange(settled_, {}); }

  // The items that have begun and are not done, by their position. A lease shares its Tuning, so
  // that a late report still finds it.
  const std::map<size_t, std::shared_ptr<Tuning>>& active() const { return active_; }

  // These measure the rooflines, and go before the items.
  const std::vector<std::shared_ptr<Tuning>>& probes() const { return probes_; }

  // Begins the next item that `worker` can serve. Null if there is none. See Tuning for `quickly`.
  std::shared_ptr<Tuning> begin_next(const WorkerInfo& worker, double now, bool quickly);

  // The item's Tuning, which is begun if need be. Null if the item is over.
  std::shared_ptr<Tuning> resume(size_t item, double now);

  // Applies the budgets, settles the items that are done, and ends the job after the last.
  // `promote` stores the finalists of an item whose finals have been given up.
  using Promote = std::function<void(const Problem&, const std::vector<Finalist>&)>;
  void advance(const std::vector<WorkerInfo>& workers, double now, const Promote& promote);

  // Gives back the time that `worker`, one of `workers`, could not work for it. Where several
  // workers serve the job, it has lost only that one's part.
  void refund_wait(const WorkerInfo& worker, const std::vector<WorkerInfo>& workers,
                   double seconds);
  // Tells whether the worker has the target of an item that is being tuned, or of the next one.
  bool is_served_by(const WorkerInfo& worker) const;

  // A worker is away that may have been the only one with room for an item.
  void await_return(double now);

  // Begins nothing more, and gives the active items a moment for their finals.
  void cancel(double now);
  void fail(const std::string& reason);

  // Counts the seconds until even finals are cut off. May be infinite.
  double seconds_available(double now) const;

 private:
  // An active item's share is provisional until its first time is in.
  struct Provisional {
    std::vector<size_t> others;
    double seconds = 0;  // It shares these with the others.
  };

  std::shared_ptr<Tuning> begin(size_t item, std::vector<size_t> others, double now, bool quickly);
  void take_in_times(double now);
  void refuse_oversized(const std::vector<WorkerInfo>& workers);
  void settle(size_t item, const Tuning& tuning, bool has_best);
  // The result is false if no trial has passed.
  bool fall_back_on_leader(const Tuning& tuning, const Promote& promote) const;
  void end(JobState state, const std::string& message);
  std::string activity(const std::vector<WorkerInfo>& workers) const;

  JobRecord record_;
  const Store& store_;
  const Families& families_;
  Shares shares_;
  std::vector<std::shared_ptr<Tuning>> probes_;
  std::map<size_t, Provisional> provisional_;
  std::vector<size_t> waiting_;
  std::map<size_t, std::shared_ptr<Tuning>> active_;
  std::vector<int64_t> bytes_;  // Each item needs so many of a worker.
  std::vector<size_t> settled_;
  double start_ = 0;
  // Searching ends then. Finals that have to can run a little past it.
  double deadline_ = HUGE_VAL;
  double grace_ = 0;  // They may run so far past it.
  double patient_until_ = -HUGE_VAL;
  bool cancelled_ = false;
};

}  // namespace hone
