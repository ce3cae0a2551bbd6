// The database of jobs, trials and finalists. See docs/database.md.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "schema/job.h"
#include "schema/lease.h"
#include "schema/store/bests.h"
#include "schema/store/log_flusher.h"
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
  // Changes the file only to undo a commit that a crash has cut off. A missing one reads as empty.
  static Store open_for_reading(const Path& path);

  // Returns the job's id.
  int64_t add_job(const JobRecord& job);
  // Stores the items of a job that had none.
  void place_job(const JobRecord& job);
  // Stores how far the job is, and these of its items, or all. An ended job has nothing lent.
  void save_job(const JobRecord& job, const std::optional<std::vector<size_t>>& items = {});
  std::vector<JobRecord> running_jobs() const;
  // The job that this request has made, or 0.
  int64_t job_of(const JobRequest& request) const;
  // Throws `not_found`.
  JobRecord job(int64_t id) const;
  // Newest first, from below `before_id` unless that is 0. Without custom kernels' definitions.
  std::vector<JobRecord> jobs(int64_t before_id, int64_t limit) const;

  void lend(const std::vector<LentEntry>& entries);
  void take_back(uint64_t lease);
  // By lease, and then by entry.
  std::vector<LentEntry> lent() const;

  // That entry is then no longer lent.
  void add_trial(const Trial& trial, uint64_t lease = 0, size_t entry = 0);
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
  Workload defined(const Workload& workload) const override;
  // Those that jobs have named.
  std::vector<Target> targets() const override;
  // Those with finalists, in the order of their texts, from behind the text `after`.
  std::vector<Workload> tuned_workloads(const std::string& after, int64_t limit) const;

  // The winners whose workload, target, cache mode and family have all of `words` between them.
  // Newest first, and without their Programs.
  std::vector<Answer> search(const std::vector<std::string>& words, int64_t limit) const;

  // Keeps the time of a workload that measures a roofline.
  void set_probe(const Trial& trial);
  std::vector<std::pair<Workload, double>> probes(const Target& target, Cache cache) const;

  // Rejects a name that has been used.
  void add_token(const Token& token);
  // Throws `not_found`.
  void revoke_token(const std::string& name);
  std::vector<Token> tokens() const;
  // Sets a token's `revoked_ms` to any value, for the TokenLedger.
  void set_revoked(const std::string& digest, int64_t revoked_ms);

  // Removes all that rests on the suspect's word. Earlier finals serve in place of those removed.
  Tally strike(const Suspect& suspect);
  // Removes up to `most` trials from before that time, and with the last of them what later finals
  // have replaced. It keeps running jobs' trials, and those that proved a finalist wrong.
  int64_t prune(int64_t before_ms, int64_t most);
  // Writes a copy of one moment to a file that does not exist yet.
  void back_up(const Path& path) const;

  // Gives the Program to store for another database's finalist, or nothing to leave it out.
  using Admission = std::function<std::optional<Program>(const Problem&, const Finalist&)>;
  // Adds what `other` has and this lacks. Its finalists go behind a problem's own.
  Tally merge(const Store& other, const Admission& admit);

  // What is wrong with the file or its records, in words; and how much of it could be read.
  std::vector<std::string> faults(Tally& read) const;

  // From now on a change is safe from a crash of the process, but from one of the machine only
  // after the result's flush(). Null with a rollback journal, whose commits cannot be deferred.
  std::unique_ptr<LogFlusher> defer_flushing();

  // Folds the write-ahead log into the file, which then opens alone and from a read-only folder.
  // Does nothing while another process is reading.
  void settle();

 private:
  explicit Store(sql::Connection db) : db_(std::move(db)) {}
  int64_t intern(const Workload& workload);
  int64_t intern(const Target& target);
  int64_t intern(const Witness& witness);
  JobRecord with_definitions(JobRecord job) const;
  void insert(const Trial& trial);
  void insert_items(const JobRecord& job, int64_t id);

  sql::Connection db_;
};

}  // namespace hone
