// The jobs from their submission, or from a restart, until their end is stored.
#pragma once

#include "server/coordinator/options.h"
#include "server/coordinator/roster.h"
#include "server/jobs/job.h"

namespace hone {

class RunningJobs {
 public:
  using Jobs = std::map<int64_t, Job>;

  // The first three must outlive this. `on_end` hears of each job whose end has been stored.
  RunningJobs(Store& store, const CoordinatorOptions& options, const Roster& roster,
              std::function<void(int64_t)> on_end)
      : store_(store), options_(options), roster_(roster), on_end_(std::move(on_end)) {}

  // Goes on with the jobs that an earlier server left running.
  void resume();

  // Tells whether `submit` would refuse the request for want of a worker.
  bool lacks_worker(const JobRequest& request) const;
  // Returns the job's id.
  int64_t submit(const JobRequest& request);
  void cancel(int64_t job);
  void fail_all(const std::string& reason);

  // From the first call on, the job is cancelled if it is left with no such watcher for longer than
  // the last one's `grace_seconds`.
  void add_watcher(int64_t job);
  void drop_watcher(int64_t job, double grace_seconds);
  // Tells whether the job needs a watcher, and has none now.
  bool is_unwatched(int64_t job) const {
    return watchers_.contains(job) && watchers_.at(job).count == 0;
  }

  Jobs& all() { return jobs_; }
  const Jobs& all() const { return jobs_; }
  size_t running_count() const;
  // Tells whether `status` has more to say of the job than the store has.
  bool holds(int64_t job) const { return jobs_.contains(job); }
  bool is_running(int64_t job) const { return jobs_.contains(job) && !jobs_.at(job).ended(); }
  // The status lacks the job's results. Throws `not_found`.
  JobStatus status(int64_t job) const;
  std::vector<JobStatus> statuses() const;

  // A failure inside `step`, such as a full disk, ends that job with the reason.
  void guarded(int64_t job, const std::function<void()>& step);
  // Applies the job's budgets, stores what it has settled, and lets go of it once it has ended.
  void advance(int64_t id);
  void advance_all();
  // Starts the jobs that were waiting for the targets which are now on offer.
  void place_all();
  // Applies the passing of time to all jobs.
  void tick();
  // After a strike, an item that has lost its trials or its best is tuned again.
  void reload_all();

  // From now on no job is taken, and no deadline passes.
  void drain() { draining_since_ = draining_since_.value_or(options_.clock()); }
  bool is_draining() const { return draining_since_.has_value(); }

 private:
  struct Watchers {
    int count = 0;
    double until = 0;  // The job is kept so long without any.
  };

  std::optional<JobRecord> placed(const JobRecord& job) const;
  std::string awaited_text(const JobRecord& job) const;
  void reload(Job& job);
  void save_clocks();
  void cancel_abandoned();

  Store& store_;
  const CoordinatorOptions& options_;
  const Roster& roster_;
  std::function<void(int64_t)> on_end_;
  Jobs jobs_;
  std::map<int64_t, Watchers> watchers_;  // Only the jobs that need a watcher are here.
  double clocks_saved_ = 0;
  std::optional<double> draining_since_;
};

}  // namespace hone
