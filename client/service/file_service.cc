#include "client/service/file_service.h"

#include "kernels/lookup/lookup.h"
#include "kernels/lookup/named_kernels.h"
#include "kernels/runtime/discovery.h"
#include "kernels/runtime/tensors.h"
#include "report/pages.h"

namespace hone {
namespace {

// A filtered query sorts its matches again for each page, so pages are larger than usual.
constexpr int64_t kTrialsPerPage = 5000;

class FileService : public Service {
 public:
  explicit FileService(const Path& database)
      : database_(database), store_(Store::open_for_reading(database)) {}

  std::vector<Answer> bests(const std::vector<Question>& questions, const JobSettings& settings,
                            bool with_programs) override {
    std::map<std::string, Target> targets;
    std::vector<Query> queries;
    for (const Question& question : questions) {
      const std::string choice = describe(question.target);
      if (!targets.contains(choice)) {
        targets[choice] =
            resolve_target(question.target, {[&] { return local_targets(question.target); },
                                             [&] { return stored_targets(store_.finals); }});
      }
      queries.push_back({{question.workload, targets.at(choice), settings.cache},
                         settings.max_error_for(question.workload),
                         settings.family,
                         with_programs});
    }
    std::vector<Answer> answers = look_up_all(store_.finals, queries);
    if (std::filesystem::exists(database_)) return answers;
    for (Answer& answer : answers)
      answer.note += fmt::format(" ({} does not exist)", printable(database_.string(), 200));
    return answers;
  }

  std::vector<Workload> kernels(const Workload& named, const std::string& target) override {
    return kernels_for(store_.finals, named, target);
  }

  std::vector<Answer> winners() override {
    std::vector<Answer> all;
    for (const Workload& workload : store_.finals.tuned_workloads("", INT64_MAX)) {
      for (Answer& winner : winners_of(store_.finals, workload)) {
        winner.kernel.program = {};
        all.push_back(std::move(winner));
      }
    }
    return all;
  }

  std::optional<PlanRecord> plan(const std::string& target, const std::string& key) override {
    std::vector<PlanRecord> found = store_.finals.plans(target, key);
    return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
  }

  void save_plan(const PlanRecord&) override { fail("only a server writes to the database"); }

  PlanResult run_plan(const Target&, const PlanRun&, const std::string&) override {
    fail("only a server has workers");
  }

  void write_snapshot(const SnapshotFilter& filter, const Path& path) override {
    if (!std::filesystem::exists(database_)) reject("{} does not exist", database_.string());
    hone::write_snapshot(store_.finals, filter, path);
  }

  std::string report(int64_t job) override {
    return job_report(store_, stored_status(store_.jobs.at(job)));
  }

  void for_each_trial(TrialFilter filter, const std::function<void(Trial&)>& visit) override {
    filter.limit = kTrialsPerPage;
    store_.trials.for_each(filter, visit);
  }

  std::vector<JobStatus> jobs() override {
    std::vector<JobStatus> statuses;
    for (JobRecord& record : store_.jobs.list(0, INT64_MAX))
      statuses.push_back(stored_status(std::move(record)));
    return statuses;
  }

  std::vector<WorkerStatus> workers() override { return {}; }

  JobStatus submit(const JobRequest&) override { fail("a job needs a server"); }

  JobStatus cancel(int64_t job) override { return stored_status(store_.jobs.at(job)); }

  JobStatus watch(int64_t job, bool, const Update&) override {
    JobStatus status = stored_status(store_.jobs.at(job));
    status.results = results_of(store_.finals, status.record);
    return status;
  }

 private:
  Path database_;
  Store store_;
};

}  // namespace

std::unique_ptr<Service> make_file_service(const Path& database) {
  return std::make_unique<FileService>(database);
}

}  // namespace hone
