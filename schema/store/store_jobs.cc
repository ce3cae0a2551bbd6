// Jobs, and what they have lent to workers.
#include <nlohmann/json.hpp>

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
    "unplaced, awaited";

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
         parse_awaited(rows.text())});
  }
  return jobs;
}

}  // namespace

int64_t Store::add_job(const JobRecord& job) {
  int64_t id = 0;
  db_.transaction([&] {
    const JobSettings& settings = job.settings;
    db_.execute(fmt::format("INSERT INTO jobs ({}) "
                            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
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
                 awaited_text(job.awaited)});
    insert_items(job, id = db_.last_row_id());
    for (const CountedWorkload& entry : job.unplaced) {
      if (entry.workload.custom() != nullptr) intern(entry.workload);
    }
  });
  return id;
}

void Store::insert_items(const JobRecord& job, int64_t id) {
  int64_t position = 0;
  for (const JobItem& item : job.items) {
    db_.execute(
        "INSERT INTO job_items (job_id, position, workload_id, target_id, count) "
        "VALUES (?, ?, ?, ?, ?)",
        {id, position++, intern(item.workload), intern(item.target), item.count});
  }
}

void Store::place_job(const JobRecord& job) {
  db_.transaction([&] {
    db_.execute("UPDATE jobs SET unplaced = '', awaited = '[]' WHERE id = ?", {job.id});
    insert_items(job, job.id);
  });
}

void Store::save_job(const JobRecord& job, const std::optional<std::vector<size_t>>& items) {
  db_.transaction([&] {
    db_.execute(
        "UPDATE jobs SET state = ?, message = ?, finished_ms = ?, used_seconds = ?, "
        "needs_watcher = ? WHERE id = ?",
        {name(job.state), job.message, job.finished_ms, job.used_seconds,
         int64_t{job.needs_watcher}, job.id});
    for (size_t i = 0; i < (items ? items->size() : job.items.size()); ++i) {
      const size_t position = items ? (*items)[i] : i;
      const JobItem& item = job.items[position];
      db_.execute(
          "UPDATE job_items SET failure = ?, note = ?, ending = ? WHERE job_id = ? AND position = "
          "?",
          {item.failure, item.note, name(item.ending), job.id, static_cast<int64_t>(position)});
    }
    if (job.state != JobState::running) db_.execute("DELETE FROM lent WHERE job_id = ?", {job.id});
  });
}

JobRecord Store::with_definitions(JobRecord job) const {
  for (JobItem& item : job.items) item.workload = defined(item.workload);
  for (CountedWorkload& entry : job.unplaced) entry.workload = defined(entry.workload);
  return job;
}

std::vector<JobRecord> Store::running_jobs() const {
  std::vector<JobRecord> running = jobs_where(db_, "state = 'running'", {});
  for (JobRecord& job : running) job = with_definitions(std::move(job));
  return running;
}

int64_t Store::job_of(const JobRequest& request) const {
  return db_.scalar(
      "SELECT max(id) FROM jobs WHERE owner = ? AND request_id = ? AND request_id != ''",
      {request.owner, request.id});
}

JobRecord Store::job(int64_t id) const {
  std::vector<JobRecord> found = jobs_where(db_, "id = ?", {id});
  if (found.empty()) fail(ErrorKind::not_found, "there is no job {}", id);
  return with_definitions(std::move(found[0]));
}

std::vector<JobRecord> Store::jobs(int64_t before_id, int64_t limit) const {
  return jobs_where(db_, "id < ? ORDER BY id DESC LIMIT ?",
                    {before_id == 0 ? INT64_MAX : before_id, limit});
}

void Store::lend(const std::vector<LentEntry>& entries) {
  db_.transaction([&] {
    for (const LentEntry& each : entries) {
      db_.execute(
          "INSERT INTO lent (lease, entry, worker_id, job_id, position, family, config, "
          "program_id, "
          "witness_id, toolchain) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {static_cast<int64_t>(each.lease), static_cast<int64_t>(each.entry), each.worker,
           each.job, static_cast<int64_t>(each.item), each.candidate.family,
           to_text(each.candidate.config), each.program_id, intern(each.witness), each.toolchain});
    }
  });
}

void Store::take_back(uint64_t lease) {
  db_.execute("DELETE FROM lent WHERE lease = ?", {static_cast<int64_t>(lease)});
}

std::vector<LentEntry> Store::lent() const {
  sql::Rows rows = db_.query(fmt::format(
      "SELECT lease, entry, worker_id, job_id, position, family, config, program_id, {}, "
      "toolchain FROM lent JOIN witnesses ON id = witness_id ORDER BY lease, entry",
      kWitnessColumns));
  std::vector<LentEntry> entries;
  while (rows.next()) {
    entries.push_back({static_cast<uint64_t>(rows.integer()),
                       static_cast<size_t>(rows.integer()),
                       rows.text(),
                       rows.integer(),
                       static_cast<size_t>(rows.integer()),
                       {rows.text(), parse_config(rows.text())},
                       rows.text(),
                       read_witness(rows),
                       rows.text()});
  }
  return entries;
}

}  // namespace hone
