#include "store/trial_table.h"

#include "store/columns.h"

namespace hone {
namespace {

sql::Value or_null(std::optional<double> value) {
  return null_unless(value.has_value(), value.value_or(0));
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
           {row.optional_real(), row.optional_real(), row.text(), row.integer() != 0,
            row.integer() != 0},
           row.real()},
          read_provenance(row),
          row.text(),
          row.integer()};
}

void insert_trial(Database& db, const Trial& trial) {
  const Outcome& outcome = trial.outcome;
  const Conditions& conditions = outcome.conditions;
  db.connection.execute(
      "INSERT INTO trials (job_id, workload_id, target_id, cache, phase, family, config, "
      "program_id, status, reason, time_us, spread, error, yardstick_id, yardstick_us, mhz, "
      "celsius, governor, throttled, contended, uncertainty, witness_id, toolchain, created_ms) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {trial.job,
       db.intern(trial.problem.workload),
       db.intern(trial.problem.target),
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
       int64_t{conditions.contended},
       null_unless(outcome.ok(), outcome.uncertainty),
       db.intern(trial.provenance),
       trial.toolchain,
       trial.created_ms});
}

}  // namespace

void TrialTable::add(const Trial& trial, uint64_t lease, size_t entry) {
  db_->connection.transaction([&] {
    insert_trial(*db_, trial);
    db_->connection.execute("DELETE FROM lent WHERE lease = ? AND entry = ?",
                            {static_cast<int64_t>(lease), static_cast<int64_t>(entry)});
  });
}

std::vector<Trial> TrialTable::list(const TrialFilter& filter) const {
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

  sql::Rows rows = db_->connection.query(
      fmt::format("SELECT trials.id, job_id, workloads.text, {}, cache, phase, family, config, "
                  "program_id, yardstick_id, status, reason, time_us, spread, error, yardstick_us, "
                  "mhz, celsius, governor, throttled, contended, uncertainty, {}, toolchain, "
                  "created_ms FROM trials JOIN witnesses ON witnesses.id = witness_id "
                  "JOIN workloads ON workloads.id = workload_id "
                  "JOIN targets ON targets.id = target_id WHERE {} ORDER BY trials.id LIMIT ?",
                  kTargetColumns, kProvenanceColumns, conditions),
      parameters);
  std::vector<Trial> trials;
  while (rows.next()) trials.push_back(read_trial(rows));
  return trials;
}

void TrialTable::for_each(TrialFilter filter, const std::function<void(Trial&)>& visit) const {
  for (std::vector<Trial> page; !(page = list(filter)).empty(); filter.after_id = page.back().id) {
    for (Trial& trial : page) visit(trial);
  }
}

void TrialTable::set_probe(const Trial& trial) {
  const Problem& problem = trial.problem;
  db_->connection.transaction([&] {
    db_->connection.execute(
        "INSERT OR REPLACE INTO probes (workload_id, target_id, cache, time_us, witness_id) "
        "VALUES (?, ?, ?, ?, ?)",
        {db_->intern(problem.workload), db_->intern(problem.target), name(problem.cache),
         trial.outcome.time_us, db_->intern(trial.provenance)});
  });
}

std::vector<std::pair<Workload, double>> TrialTable::probes(const Target& target,
                                                            Cache cache) const {
  sql::Rows rows = db_->connection.query(
      "SELECT text, time_us FROM probes JOIN workloads ON workloads.id = workload_id "
      "JOIN targets ON targets.id = target_id WHERE name = ? AND cache = ?",
      {target.name(), name(cache)});
  std::vector<std::pair<Workload, double>> probes;
  while (rows.next()) probes.push_back({parse_workload(rows.text()), rows.real()});
  return probes;
}

}  // namespace hone
