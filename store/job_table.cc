#include "store/job_table.h"

#include <nlohmann/json.hpp>

#include "store/columns.h"

namespace hone {
namespace {

std::vector<JobItem> items_of(const sql::Connection& db, int64_t job) {
  sql::Rows rows = db.query(
      fmt::format("SELECT workloads.text, count, {}, "
                  "  (SELECT count(*) FROM trials WHERE job_id = item.job_id AND phase = 'search' "
                  "   AND workload_id = item.workload_id AND target_id = item.target_id), "
                  "failure, note, ending "
                  "FROM job_items AS item JOIN workloads ON workloads.id = workload_id "
                  "JOIN targets ON targets.id = target_id WHERE job_id = ? ORDER BY position",
                  kTargetColumns),
      {job});
  std::vector<JobItem> items;
  while (rows.next()) {
    items.push_back({parse_workload(rows.text()), rows.integer(), read_target(rows), rows.integer(),
                     rows.text(), rows.text(), parse_enum<Ending>("ending", rows.text())});
  }
  return items;
}

std::string unplaced_text(const std::vector<CountedWorkload>& workloads) {
  std::string text;
  for (const auto& [workload, count] : workloads)
    text += fmt::format("{} count={}\n", to_text(workload), count);
  return text;
}

std::vector<CountedWorkload> parse_unplaced(const std::string& text) {
  std::vector<CountedWorkload> workloads;
  for (const std::string& line : split(text, '\n')) {
    if (!line.empty()) workloads.push_back(parse_counted_workload(line));
  }
  return workloads;
}

std::string awaited_text(const std::vector<TargetChoice>& choices) {
  nlohmann::json json = nlohmann::json::array();
  for (const auto& [target, isa, threads] : choices)
    json.push_back({{"target", target}, {"isa", isa}, {"threads", threads}});
  return json.dump();
}

std::vector<TargetChoice> parse_awaited(const std::string& text) try {
  std::vector<TargetChoice> choices;
  for (const nlohmann::json& each : nlohmann::json::parse(text))
    choices.push_back({each.at("target"), each.at("isa"), each.at("threads")});
  return choices;
} catch (const nlohmann::json::exception& error) {
  fail("the targets that it waits for are damaged: {}", error.what());
}

constexpr std::string_view kJobColumns =
    "cache, max_error, family, strategy, seed, trials, seconds, early_stop, priority, state, "
    "message, created_ms, finished_ms, owner, request_id, used_seconds, is_private, needs_watcher, "
    "unplaced, awaited, name, brings_kernels";

std::vector<JobRecord> jobs_where(const sql::Connection& db, std::string_view condition,
                                  const std::vector<sql::Value>& parameters) {
  sql::Rows rows =
      db.query(fmt::format("SELECT id, {} FROM jobs WHERE {}", kJobColumns, condition), parameters);
  std::vector<JobRecord> jobs;
  while (rows.next()) {
    const int64_t id = rows.integer();
    jobs.push_back(
        {id,
         {parse_enum<Cache>("cache", rows.text()), rows.optional_real(), rows.text(),
          parse_enum<Strategy>("strategy", rows.text()), static_cast<uint64_t>(rows.integer()),
          rows.integer(), rows.real(), rows.integer() != 0, static_cast<int>(rows.integer())},
         items_of(db, id),
         parse_enum<JobState>("state", rows.text()),
         rows.text(),
         rows.integer(),
         rows.integer(),
         rows.text(),
         rows.text(),
         rows.real(),
         rows.integer() != 0,
         rows.integer() != 0,
         parse_unplaced(rows.text()),
         parse_awaited(rows.text()),
         rows.text(),
         rows.integer() != 0});
  }
  return jobs;
}

}  // namespace

int64_t JobTable::add(const JobRecord& job) {
  int64_t id = 0;
  db_->connection.transaction([&] {
    const JobSettings& settings = job.settings;
    db_->connection.execute(
        fmt::format("INSERT INTO jobs ({}) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    kJobColumns),
        {name(settings.cache),
         null_unless(settings.max_error.has_value(), settings.max_error.value_or(0)),
         settings.family,
         name(settings.strategy),
         static_cast<int64_t>(settings.seed),
         settings.trials,
         settings.seconds,
         int64_t{settings.early_stop},
         int64_t{settings.priority},
         name(job.state),
         job.message,
         job.created_ms,
         job.finished_ms,
         job.owner,
         job.request_id,
         job.used_seconds,
         int64_t{job.is_private},
         int64_t{job.needs_watcher},
         unplaced_text(job.unplaced),
         awaited_text(job.awaited),
         job.name,
         int64_t{job.brings_kernels}});
    insert_items(job, id = db_->connection.last_row_id());
    for (const CountedWorkload& entry : job.unplaced) {
      if (entry.workload.custom() != nullptr) db_->intern(entry.workload);
    }
  });
  return id;
}

void JobTable::insert_items(const JobRecord& job, int64_t id) {
  int64_t position = 0;
  for (const JobItem& item : job.items) {
    db_->connection.execute(
        "INSERT INTO job_items (job_id, position, workload_id, target_id, count) "
        "VALUES (?, ?, ?, ?, ?)",
        {id, position++, db_->intern(item.workload), db_->intern(item.target), item.count});
  }
}

void JobTable::place(const JobRecord& job) {
  db_->connection.transaction([&] {
    db_->connection.execute("UPDATE jobs SET unplaced = '', awaited = '[]' WHERE id = ?", {job.id});
    insert_items(job, job.id);
  });
}

void JobTable::save(const JobRecord& job, const std::optional<std::vector<size_t>>& items) {
  db_->connection.transaction([&] {
    db_->connection.execute(
        "UPDATE jobs SET state = ?, message = ?, finished_ms = ?, used_seconds = ?, "
        "needs_watcher = ? WHERE id = ?",
        {name(job.state), job.message, job.finished_ms, job.used_seconds,
         int64_t{job.needs_watcher}, job.id});
    for (size_t i = 0; i < (items ? items->size() : job.items.size()); ++i) {
      const size_t position = items ? (*items)[i] : i;
      const JobItem& item = job.items[position];
      db_->connection.execute(
          "UPDATE job_items SET failure = ?, note = ?, ending = ? WHERE job_id = ? AND position = "
          "?",
          {item.failure, item.note, name(item.ending), job.id, static_cast<int64_t>(position)});
    }
    if (job.state != JobState::running)
      db_->connection.execute("DELETE FROM lent WHERE job_id = ?", {job.id});
  });
}

JobRecord JobTable::with_definitions(JobRecord job) const {
  for (JobItem& item : job.items) item.workload = db_->defined(item.workload);
  for (CountedWorkload& entry : job.unplaced) entry.workload = db_->defined(entry.workload);
  return job;
}

std::vector<JobRecord> JobTable::running() const {
  std::vector<JobRecord> running = jobs_where(db_->connection, "state = 'running'", {});
  for (JobRecord& job : running) job = with_definitions(std::move(job));
  return running;
}

int64_t JobTable::made_by(const JobRequest& request) const {
  return db_->connection.scalar(
      "SELECT max(id) FROM jobs WHERE owner = ? AND request_id = ? AND request_id != ''",
      {request.owner, request.id});
}

JobRecord JobTable::at(int64_t id) const {
  std::vector<JobRecord> found = jobs_where(db_->connection, "id = ?", {id});
  if (found.empty()) fail(ErrorKind::not_found, "there is no job {}", id);
  return with_definitions(std::move(found[0]));
}

std::vector<JobRecord> JobTable::list(int64_t before_id, int64_t limit) const {
  return jobs_where(db_->connection, "id < ? ORDER BY id DESC LIMIT ?",
                    {before_id == 0 ? INT64_MAX : before_id, limit});
}

}  // namespace hone
