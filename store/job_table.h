// The stored jobs and their items.
#pragma once

#include "schema/job.h"
#include "store/database.h"

namespace hone {

class JobTable {
 public:
  explicit JobTable(Database& db) : db_(&db) {}

  // Returns the job's id.
  int64_t add(const JobRecord& job);
  // Stores the items of a job that had none.
  void place(const JobRecord& job);
  // Stores how far the job is, and these of its items, or all. An ended job has nothing lent.
  void save(const JobRecord& job, const std::optional<std::vector<size_t>>& items = {});

  // Throws `not_found`.
  JobRecord at(int64_t id) const;
  std::vector<JobRecord> running() const;
  // Gives the id of the job that this request has made, or 0.
  int64_t made_by(const JobRequest& request) const;
  // Lists the newest first, from below `before_id` unless that is 0. Custom kernels come without
  // their definitions.
  std::vector<JobRecord> list(int64_t before_id, int64_t limit) const;

 private:
  JobRecord with_definitions(JobRecord job) const;
  void insert_items(const JobRecord& job, int64_t id);

  Database* db_;
};

}  // namespace hone
