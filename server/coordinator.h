// Lends the jobs' candidates to workers and stores what comes back. It is plain code with the clock
// and the store passed in: it never blocks and is not thread-safe. See shared_coordinator.h.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "server/fair_share.h"
#include "server/job.h"

namespace hone {

struct CoordinatorOptions {
  const Families* families = &all_families();
  std::function<double()> clock;  // Seconds.
  double silence_seconds = 15;    // After which a worker is taken for lost.
  double timeout_seconds = 10;    // For a step of a small workload; larger ones get more.
  // It has this machine's worker and will have no other, so a job cannot wait for one.
  bool is_private = false;
  size_t most_workers = 2000;
  size_t most_jobs = 1000;                             // That are running.
  std::function<void(const Workload&)> bests_changed;  // Called after the store has them.
};

// Since the start.
struct CoordinatorCounts {
  std::map<Status, int64_t> trials;
  int64_t leases = 0;
  int64_t lost_leases = 0;
  int64_t ended_jobs = 0;
  int64_t roster_changes = 0;
};

class Coordinator {
 public:
  // Goes on with the jobs that an earlier server left running.
  Coordinator(Store& store, CoordinatorOptions options);

  // Whether `submit` would refuse the request for want of a worker.
  bool lacks_worker(const JobRequest& request) const;
  // Returns the job's id.
  int64_t submit(const JobRequest& request);
  void cancel(int64_t job);
  void fail_all(const std::string& reason);
  // From the first call on, the job is cancelled if it is left with no such watcher for longer than
  // the last one's `grace_seconds`.
  void add_watcher(int64_t job);
  void drop_watcher(int64_t job, double grace_seconds);

  size_t running_count() const;
  // Whether `status` has more to say of it than the store.
  bool holds(int64_t job) const { return jobs_.contains(job); }
  bool is_running(int64_t job) const { return jobs_.contains(job) && !jobs_.at(job).ended(); }
  bool is_attached(const std::string& worker) const { return workers_.contains(worker); }
  const CoordinatorCounts& counts() const { return counts_; }

  // Without its results. Throws `not_found`.
  JobStatus status(int64_t job) const;
  std::vector<JobStatus> running_jobs() const;
  std::vector<WorkerStatus> workers() const;
  // The distinct targets of the workers that can take work now.
  const std::vector<Target>& offers() const { return offers_; }

  SyncReply sync(const SyncRequest& request);

  // Applies the passing of time. Call it several times a second.
  void tick();

  // Takes every worker for lost at once, as when a private server's worker has died.
  void lose_workers();

  // As the store's. Running jobs forget what was struck out, too.
  Tally strike(const Suspect& suspect);

  // Lends nothing more. Returns whether all that live workers held has come back.
  bool drain();

 private:
  // The coordinator's side of a Lease.
  struct Loan {
    uint64_t id = 0;
    int64_t job = 0;
    std::shared_ptr<Tuning> tuning;
    Phase phase = Phase::search;
    std::vector<Entrant> entrants;
    std::vector<std::optional<Outcome>> outcomes;
    std::optional<double> last_report;
    std::string toolchain;
    Witness witness;
    std::optional<Lease> unsent;  // While it waits for another worker to build its Programs.
    double charged_until = 0;
    double expiry = HUGE_VAL;  // Even if its worker still calls.
  };
  struct JobsTuning {
    int64_t job = 0;
    std::shared_ptr<Tuning> tuning;
  };
  struct Worker {
    WorkerInfo info;  // Empty for one that holds an earlier server's lease, until it calls.
    double last_seen = 0;
    std::optional<Loan> loan;
    uint64_t building = 0;  // The lease of another worker, whose Programs this one compiles.
    Conditions conditions;
    FairShare* share = nullptr;  // That of its kind of device.
    std::string waiting_for;     // As in its last request.
  };
  struct Attendance {
    int watchers = 0;
    double until = 0;  // That the job is kept without any.
  };

  Worker& greet(const WorkerInfo& info);
  void refund_wait(const SyncRequest& request);
  void update_roster();
  // Why the worker cannot take work, or empty.
  std::string hindrance(const WorkerInfo& worker) const;

  // In coordinator_jobs.cc.
  void resume_jobs();
  std::optional<JobRecord> placed(const JobRecord& job) const;
  std::string hindrance(const TargetChoice& choice) const;
  std::string awaited_text(const JobRecord& job) const;
  void place_jobs();
  // A failure inside `step`, such as a full disk, ends that job with the reason.
  void guarded(int64_t job, const std::function<void()>& step);
  void advance(int64_t id);
  void advance_jobs();
  void reload(Job& job);
  void save_clocks();
  void cancel_abandoned();

  // In coordinator_builds.cc.
  std::optional<Lease> next_lease(Worker& worker);
  std::optional<Lease> lend_builds(Worker& builder);
  void accept_builds(Worker& builder, const Binaries& binaries);
  bool has_builder(const WorkerInfo& worker, const Workload& workload = {}) const;
  Worker* waiting_for(uint64_t lease);
  void lose_builds(const Worker& builder);

  // In coordinator_leases.cc.
  std::optional<Lease> lend(Worker& worker);
  JobsTuning waiting_finals(const WorkerInfo& worker) const;
  Lease lend_finals(const JobsTuning& due, Worker& worker);
  std::optional<Lease> lend_search(int64_t id, Worker& worker);
  Lease open_loan(Loan loan, Worker& worker);
  void charge(Worker& worker, double until);
  bool in_finals(const Problem& problem) const;
  // The ids of the Programs that searches have out.
  std::set<std::string> being_measured(const Problem& problem) const;
  bool is_wanted(const Worker& worker) const;
  void store_loan(const Worker& worker);
  void restore_loans();

  // In coordinator_reports.cc.
  // Adds to `stored` the entries that the store now has.
  void accept(Worker& worker, const Report& report, std::vector<size_t>& stored);
  void accept_trial(Loan& loan, const Report& report);
  void accept_finals(Loan& loan);
  static Trial trial_of(const Loan& loan, size_t entry, const Outcome& outcome);
  void take_back(Worker& worker, bool lost);

  Store& store_;
  CoordinatorOptions options_;
  std::map<int64_t, Job> jobs_;               // Until their end is stored.
  std::map<int64_t, Attendance> attendance_;  // Of those that need a watcher.
  std::map<std::string, Worker> workers_;
  std::vector<WorkerInfo> roster_;  // Those that can take work now.
  std::vector<Target> offers_;
  std::map<std::string, FairShare> shares_;
  CoordinatorCounts counts_;
  uint64_t last_lease_;
  double clocks_saved_ = 0;
  double thinking_ = 0;  // The share of recent time that went into choosing leases.
  double thought_until_ = 0;
  std::optional<double> draining_since_;
};

}  // namespace hone
