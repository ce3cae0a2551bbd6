// Lends the jobs' candidates to workers and stores what comes back. It is plain code with the clock
// and the store passed in: it never blocks and is not thread-safe. See shared_coordinator.h.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "server/job.h"

namespace hone {

struct CoordinatorOptions {
  const Families* families = &all_families();
  std::function<double()> clock;  // Seconds.
  double silence_seconds = 15;    // After which a worker is taken for lost.
  double timeout_seconds = 10;    // For a step of a small workload; larger ones get more.
};

class Coordinator {
 public:
  // Fails the jobs that an earlier server left running.
  Coordinator(Store& store, CoordinatorOptions options);

  // Whether an attached worker fits each of the request's targets.
  bool can_place(const JobRequest& request) const;
  // Returns the job's id.
  int64_t submit(const JobRequest& request);
  void cancel(int64_t job);
  void fail_all(const std::string& reason);
  bool has_jobs() const;
  bool is_running(int64_t job) const { return jobs_.contains(job) && !jobs_.at(job).ended(); }
  bool is_attached(const std::string& worker) const { return workers_.contains(worker); }
  const Families& families() const { return *options_.families; }

  // Throws `not_found`. Results come only with an ended job.
  JobStatus status(int64_t job, bool with_results) const;
  std::vector<JobStatus> jobs(int64_t before_id, int64_t limit) const;
  std::vector<WorkerStatus> workers() const;
  // Looks among the attached workers' targets, then the database's, then this machine's.
  Target resolve(const TargetChoice& choice) const;

  SyncReply sync(const SyncRequest& request);

  // Applies the passing of time. Call it several times a second.
  void tick();

 private:
  // The coordinator's side of a Lease.
  struct Loan {
    uint64_t id = 0;
    int64_t job = 0;
    std::shared_ptr<Tuning> tuning;
    Phase phase = Phase::search;
    std::vector<Entrant> entrants;
    std::string yardstick_id;
    std::vector<std::optional<Outcome>> outcomes;
    std::optional<double> last_report;
    std::string toolchain;
    std::optional<Lease> unsent;  // While it waits for another worker to build its Programs.
  };
  struct JobsTuning {
    int64_t job = 0;
    std::shared_ptr<Tuning> tuning;
  };
  struct Worker {
    WorkerInfo info;
    double last_seen = 0;
    std::optional<Loan> loan;
    uint64_t building = 0;  // The lease of another worker, whose Programs this one compiles.
  };

  // Those that can take work now, and their targets.
  std::vector<WorkerInfo> attached() const;
  std::vector<Target> offers() const;
  // Why the worker cannot take work, or empty.
  std::string hindrance(const WorkerInfo& worker) const;

  // In coordinator_builds.cc.
  std::optional<Lease> next_lease(Worker& worker);
  std::optional<Lease> lend_builds(Worker& builder);
  void accept_builds(Worker& builder, const Binaries& binaries);
  bool has_builder(const WorkerInfo& worker) const;
  Lease* unsent(uint64_t lease);

  // In coordinator_leases.cc.
  std::optional<Lease> lend(Worker& worker);
  JobsTuning waiting_finals(const WorkerInfo& worker) const;
  Lease lend_finals(const JobsTuning& due, Worker& worker);
  std::optional<Lease> lend_search(int64_t id, Worker& worker);
  Lease open_loan(Loan loan, Worker& worker);
  bool in_finals(const Problem& problem) const;
  // The ids of the Programs that searches have out.
  std::set<std::string> being_measured(const Problem& problem) const;
  bool is_wanted(const Worker& worker) const;
  void accept(Worker& worker, const Report& report);
  void take_back(Worker& worker, bool lost);

  // A failure inside `step`, such as a full disk, ends that job with the reason.
  void guarded(int64_t job, const std::function<void()>& step);
  void advance_jobs();

  Store& store_;
  CoordinatorOptions options_;
  std::map<int64_t, Job> jobs_;  // Until their end is stored.
  std::map<std::string, Worker> workers_;
  int64_t last_served_ = 0;  // Jobs take turns.
  uint64_t last_lease_;
};

}  // namespace hone
