#include "schema/store/columns.h"
#include "schema/store/programs.h"
#include "schema/store/store.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

sql::Value null_unless(bool present, double value) {
  return present ? sql::Value(value) : sql::Value();
}

sql::Value or_null(std::optional<double> value) {
  return null_unless(value.has_value(), value.value_or(0));
}

std::vector<Problem> tuned_where(const sql::Connection& db, std::string_view column,
                                 const std::string& value) {
  sql::Rows rows = db.query(
      fmt::format(
          "SELECT workloads.text, {}, cache FROM finalists "
          "JOIN workloads ON workloads.id = workload_id JOIN targets ON targets.id = target_id "
          "WHERE place = 1 AND {} = ? ORDER BY workload_id, target_id, cache",
          kTargetColumns, column),
      {value});
  std::vector<Problem> problems;
  while (rows.next()) problems.push_back(read_problem(rows));
  return problems;
}

Trial read_trial(sql::Rows& row) {
  return {row.integer(),
          row.integer(),
          read_problem(row),
          parse_enum<Phase>("phase", row.text()),
          {row.text(), parse_config(row.text())},
          row.text(),
          row.text(),
          {parse_enum<Status>("status", row.text()),
           row.text(),
           row.real(),
           row.real(),
           row.optional_real(),
           row.real(),
           {row.optional_real(), row.optional_real(), row.text(), row.integer() != 0},
           row.real()},
          row.text(),
          row.text(),
          row.integer()};
}

}  // namespace

void Store::insert(const Trial& trial) {
  const Outcome& outcome = trial.outcome;
  const Conditions& conditions = outcome.conditions;
  db_.execute(
      "INSERT INTO trials (job_id, workload_id, target_id, cache, phase, family, config, "
      "program_id, status, reason, time_us, spread, error, yardstick_id, yardstick_us, mhz, "
      "celsius, governor, throttled, uncertainty, worker, toolchain, created_ms) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {trial.job,
       intern(trial.problem.workload),
       intern(trial.problem.target),
       name(trial.problem.cache),
       name(trial.phase),
       trial.candidate.family,
       to_text(trial.candidate.config),
       trial.program_id,
       name(outcome.status),
       outcome.reason,
       null_unless(outcome.ok(), outcome.time_us),
       null_unless(outcome.ok(), outcome.spread),
       or_null(outcome.error),
       trial.yardstick_id,
       null_unless(outcome.yardstick_us > 0, outcome.yardstick_us),
       or_null(conditions.frequency_mhz),
       or_null(conditions.temperature_c),
       conditions.governor,
       int64_t{conditions.throttled},
       null_unless(outcome.ok(), outcome.uncertainty),
       trial.worker,
       trial.toolchain,
       trial.created_ms});
}

void Store::add_trial(const Trial& trial) {
  db_.transaction([&] { insert(trial); });
}

std::vector<Trial> Store::trials(const TrialFilter& filter) const {
  std::string conditions = "trials.id > ?";
  std::vector<sql::Value> parameters = {filter.after_id};
  const auto require = [&](std::string_view column, sql::Value value) {
    conditions += fmt::format(" AND {} = ?", column);
    parameters.push_back(std::move(value));
  };
  if (filter.workload) require("workloads.text", to_text(*filter.workload));
  if (!filter.target.empty()) require("targets.name", filter.target);
  if (filter.cache) require("cache", name(*filter.cache));
  if (filter.job != 0) require("job_id", filter.job);
  parameters.emplace_back(filter.limit);

  sql::Rows rows = db_.query(
      fmt::format("SELECT trials.id, job_id, workloads.text, {}, cache, phase, family, config, "
                  "program_id, yardstick_id, status, reason, time_us, spread, error, yardstick_us, "
                  "mhz, celsius, governor, throttled, uncertainty, worker, toolchain, created_ms "
                  "FROM trials "
                  "JOIN workloads ON workloads.id = workload_id "
                  "JOIN targets ON targets.id = target_id WHERE {} ORDER BY trials.id LIMIT ?",
                  kTargetColumns, conditions),
      parameters);
  std::vector<Trial> trials;
  while (rows.next()) trials.push_back(read_trial(rows));
  return trials;
}

void Store::for_each_trial(TrialFilter filter, const std::function<void(Trial&)>& visit) const {
  for (std::vector<Trial> page; !(page = trials(filter)).empty();
       filter.after_id = page.back().id) {
    for (Trial& trial : page) visit(trial);
  }
}

void Store::add_finals(const Problem& problem, const std::vector<Trial>& trials,
                       const std::vector<Finalist>& finalists) {
  db_.transaction([&] {
    for (const Trial& trial : trials) insert(trial);
    const int64_t workload = intern(problem.workload);
    const int64_t target = intern(problem.target);
    db_.execute("DELETE FROM finalists WHERE workload_id = ? AND target_id = ? AND cache = ?",
                {workload, target, name(problem.cache)});
    int64_t place = 0;
    for (const Finalist& finalist : finalists) {
      const std::string program = insert_program(db_, finalist.program);
      db_.execute(
          "INSERT INTO finalists (workload_id, target_id, cache, place, program_id, family, "
          "config, time_us, spread, error, default_time_us, vendor, vendor_time_us, "
          "toolchain) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {workload, target, name(problem.cache), ++place, program, finalist.candidate.family,
           to_text(finalist.candidate.config), finalist.time_us, finalist.spread, finalist.error,
           null_unless(finalist.default_time_us > 0, finalist.default_time_us), finalist.vendor,
           null_unless(finalist.vendor_time_us > 0, finalist.vendor_time_us), finalist.toolchain});
    }
  });
}

std::vector<Finalist> Store::finalists(const Problem& problem) const {
  sql::Rows rows = db_.query(
      "SELECT family, config, program_id, time_us, spread, error, default_time_us, vendor, "
      "vendor_time_us, toolchain FROM finalists JOIN workloads ON workloads.id = workload_id "
      "JOIN targets ON targets.id = target_id "
      "WHERE workloads.text = ? AND targets.name = ? AND cache = ? ORDER BY place",
      {to_text(problem.workload), problem.target.name(), name(problem.cache)});
  std::vector<Finalist> finalists;
  while (rows.next()) {
    finalists.push_back({{rows.text(), parse_config(rows.text())},
                         read_program(db_, rows.text()),
                         rows.real(),
                         rows.real(),
                         rows.real(),
                         rows.real(),
                         rows.text(),
                         rows.real(),
                         rows.text()});
  }
  return finalists;
}

std::vector<Workload> Store::tuned_workloads(const std::string& after, int64_t limit) const {
  sql::Rows rows = db_.query(
      "SELECT text FROM workloads WHERE text > ? AND EXISTS "
      "(SELECT 1 FROM finalists WHERE workload_id = workloads.id) ORDER BY text LIMIT ?",
      {after, limit});
  std::vector<Workload> workloads;
  while (rows.next()) workloads.push_back(parse_workload(rows.text()));
  return workloads;
}

std::vector<Problem> Store::tuned(const Workload& workload) const {
  return tuned_where(db_, "workloads.text", to_text(workload));
}

std::vector<Problem> Store::tuned(const Target& target) const {
  return tuned_where(db_, "targets.name", target.name());
}

}  // namespace hone
