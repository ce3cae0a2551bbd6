// The database of jobs, trials and finalists. See docs/database.md.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "schema/job.h"
#include "schema/store/bests.h"
#include "schema/store/sqlite.h"

namespace hone {

// Empty fields match everything.
struct TrialFilter {
  std::optional<Workload> workload;
  std::string target;
  std::optional<Cache> cache;
  int64_t job = 0;
  int64_t after_id = 0;
  int64_t limit = 1000;
};

struct Tally {
  int64_t jobs = 0;
  int64_t trials = 0;
  int64_t finalists = 0;
};

// Not thread-safe. Each change is on disk when its call returns, or has not happened if it throws.
class Store : public Bests {
 public:
  // Throws if open_for_writing would refuse the file. Only reads it.
  static void check_usable(const Path& path);
  // Creates or migrates the file. The caller holds its ServerLock.
  static Store open_for_writing(const Path& path);
  // Never changes the file. A missing one reads as empty.
  static Store open_for_reading(const Path& path);

  // Returns the job's id.
  int64_t add_job(const JobRecord& job);
  // Stores the state, the message and the items' failures and notes.
  void finish_job(const JobRecord& job);
  // Marks as failed the jobs that an earlier server left running.
  void fail_running_jobs(const std::string& message);
  // Throws `not_found`.
  JobRecord job(int64_t id) const;
  // Newest first, from below `before_id` unless that is 0.
  std::vector<JobRecord> jobs(int64_t before_id, int64_t limit) const;

  void add_trial(const Trial& trial);
  // Oldest first.
  std::vector<Trial> trials(const TrialFilter& filter) const;
  // All of them, read in pages of the filter's limit.
  void for_each_trial(TrialFilter filter, const std::function<void(Trial&)>& visit) const;

  // Stores the trials of one finals and makes `finalists`, best first, the problem's only ones.
  void add_finals(const Problem& problem, const std::vector<Trial>& trials,
                  const std::vector<Finalist>& finalists);
  std::vector<Finalist> finalists(const Problem& problem) const override;
  std::vector<Problem> tuned(const Workload& workload) const override;
  std::vector<Problem> tuned(const Target& target) const override;
  // Those that jobs have named.
  std::vector<Target> targets() const override;
  // Those with finalists, in the order of their texts, from behind the text `after`.
  std::vector<Workload> tuned_workloads(const std::string& after, int64_t limit) const;

  // Gives the Program to store for another database's finalist, or nothing to leave it out.
  using Admission = std::function<std::optional<Program>(const Problem&, const Finalist&)>;
  // Adds what `other` has and this lacks. Its finalists go behind a problem's own.
  Tally merge(const Store& other, const Admission& admit);

  // What is wrong with the file or its records, in words; and how much of it could be read.
  std::vector<std::string> faults(Tally& read) const;

  // Folds the write-ahead log into the file, which then opens alone and from a read-only folder.
  // Does nothing while another process is reading.
  void settle();

 private:
  explicit Store(sql::Connection db) : db_(std::move(db)) {}
  int64_t intern(const Workload& workload);
  int64_t intern(const Target& target);
  void insert(const Trial& trial);

  sql::Connection db_;
};

}  // namespace hone
