// Where a command gets its answers: from a server, or straight from the database's file.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "client/commands/options.h"
#include "schema/plan_run.h"
#include "store/snapshot.h"
#include "store/store.h"

namespace hone {

struct Question {
  Workload workload;
  TargetChoice target;
};

class Service {
 public:
  virtual ~Service() = default;

  // `settings` gives the cache mode, the error bound and the family. There is an answer for each
  // question.
  virtual std::vector<Answer> bests(const std::vector<Question>& questions,
                                    const JobSettings& settings, bool with_programs) = 0;
  // This does what hone::kernels_for does.
  virtual std::vector<Workload> kernels(const Workload& named, const std::string& target) = 0;
  // The winner of every tuned problem. Its Program may be left out.
  virtual std::vector<Answer> winners() = 0;
  virtual std::optional<PlanRecord> plan(const std::string& target, const std::string& key) = 0;
  virtual void save_plan(const PlanRecord& plan) = 0;
  virtual PlanResult run_plan(const Target& target, const PlanRun& run,
                              const std::string& data) = 0;
  // This does what hone::write_snapshot does.
  virtual void write_snapshot(const SnapshotFilter& filter, const Path& path) = 0;
  // This does what hone::job_report does.
  virtual std::string report(int64_t job) = 0;
  // Visits all that match, oldest first, and holds only a page of them at a time. The filter's
  // paging is ignored.
  virtual void for_each_trial(TrialFilter filter, const std::function<void(Trial&)>& visit) = 0;
  virtual std::vector<JobStatus> jobs() = 0;
  virtual std::vector<WorkerStatus> workers() = 0;

  virtual JobStatus submit(const JobRequest& request) = 0;
  virtual JobStatus cancel(int64_t job) = 0;
  // Calls `update` with the job's state until it ends or `update` returns false, and returns the
  // last. An `owned` job is cancelled if this process dies.
  using Update = std::function<bool(const JobStatus&)>;
  virtual JobStatus watch(int64_t job, bool owned, const Update& update) = 0;
};

// This is what a command needs of a database that it was given by --db.
enum class Need {
  records,  // Only what is stored: the file is read.
  state,    // It needs what is running too, so the database's server is asked, if it has one.
  server,   // A private server is started, if it has none.
};

std::unique_ptr<Service> open_service(const Options& options, Need need);

}  // namespace hone
