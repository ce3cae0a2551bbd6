#include "base/clock.h"
#include "schema/store/columns.h"
#include "schema/store/store.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

std::vector<JobItem> items_of(const sql::Connection& db, int64_t job) {
  sql::Rows rows = db.query(
      fmt::format("SELECT workloads.text, count, {}, "
                  "  (SELECT count(*) FROM trials WHERE job_id = item.job_id AND phase = 'search' "
                  "   AND workload_id = item.workload_id AND target_id = item.target_id), "
                  "failure, note "
                  "FROM job_items AS item JOIN workloads ON workloads.id = workload_id "
                  "JOIN targets ON targets.id = target_id WHERE job_id = ? ORDER BY position",
                  kTargetColumns),
      {job});
  std::vector<JobItem> items;
  while (rows.next()) {
    items.push_back({parse_workload(rows.text()), rows.integer(), read_target(rows), rows.integer(),
                     rows.text(), rows.text()});
  }
  return items;
}

}  // namespace

int64_t Store::add_job(const JobRecord& job) {
  int64_t id = 0;
  db_.transaction([&] {
    const JobSettings& settings = job.settings;
    db_.execute(
        "INSERT INTO jobs (state, message, cache, max_error, family, strategy, seed, trials, "
        "seconds, early_stop, created_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {name(job.state), job.message, name(settings.cache),
         settings.max_error ? sql::Value(*settings.max_error) : sql::Value(), settings.family,
         name(settings.strategy), static_cast<int64_t>(settings.seed), settings.trials,
         settings.seconds, int64_t{settings.early_stop}, job.created_ms});
    id = db_.last_row_id();
    int64_t position = 0;
    for (const JobItem& item : job.items) {
      db_.execute(
          "INSERT INTO job_items (job_id, position, workload_id, target_id, count) "
          "VALUES (?, ?, ?, ?, ?)",
          {id, position++, intern(item.workload), intern(item.target), item.count});
    }
  });
  return id;
}

void Store::finish_job(const JobRecord& job) {
  db_.transaction([&] {
    db_.execute("UPDATE jobs SET state = ?, message = ?, finished_ms = ? WHERE id = ?",
                {name(job.state), job.message, job.finished_ms, job.id});
    int64_t position = 0;
    for (const JobItem& item : job.items) {
      db_.execute("UPDATE job_items SET failure = ?, note = ? WHERE job_id = ? AND position = ?",
                  {item.failure, item.note, job.id, position++});
    }
  });
}

void Store::fail_running_jobs(const std::string& message) {
  db_.execute(
      "UPDATE jobs SET state = 'failed', message = ?, finished_ms = ? WHERE state = 'running'",
      {message, unix_milliseconds()});
}

JobRecord Store::job(int64_t id) const {
  std::vector<JobRecord> found = jobs(id == INT64_MAX ? id : id + 1, 1);
  if (found.empty() || found[0].id != id) fail(ErrorKind::not_found, "there is no job {}", id);
  return std::move(found[0]);
}

std::vector<JobRecord> Store::jobs(int64_t before_id, int64_t limit) const {
  sql::Rows rows = db_.query(
      "SELECT id, cache, max_error, family, strategy, seed, trials, seconds, early_stop, state, "
      "message, created_ms, finished_ms FROM jobs WHERE id < ? ORDER BY id DESC LIMIT ?",
      {before_id == 0 ? INT64_MAX : before_id, limit});
  std::vector<JobRecord> jobs;
  while (rows.next()) {
    const int64_t id = rows.integer();
    jobs.push_back(
        {id,
         {parse_enum<Cache>("cache", rows.text()), rows.optional_real(), rows.text(),
          parse_enum<Strategy>("strategy", rows.text()), static_cast<uint64_t>(rows.integer()),
          rows.integer(), rows.real(), rows.integer() != 0},
         items_of(db_, id),
         parse_enum<JobState>("state", rows.text()),
         rows.text(),
         rows.integer(),
         rows.integer()});
  }
  return jobs;
}

}  // namespace hone
