#include "store/finals_table.h"

#include "base/clock.h"
#include "store/columns.h"
#include "store/programs.h"
#include "store/trial_table.h"

namespace hone {
namespace {

constexpr std::string_view kFigures =
    "family, config, time_us, spread, error, default_time_us, vendor, vendor_time_us, toolchain, "
    "doubt, vendor_tf32_time_us";
constexpr std::string_view kFinalists =
    "finalists JOIN workloads ON workloads.id = workload_id JOIN targets ON targets.id = target_id";

Finalist read_figures(sql::Rows& row) {
  return {{row.text(), parse_config(row.text())},
          {},
          row.real(),
          row.real(),
          row.real(),
          row.real(),
          row.text(),
          row.real(),
          row.text(),
          {},
          parse_enum<Doubt>("doubt", row.text()),
          row.real()};
}

std::vector<Problem> tuned_where(const sql::Connection& db, std::string_view column,
                                 const std::string& value) {
  sql::Rows rows = db.query(fmt::format("SELECT workloads.text, {}, cache FROM {} WHERE place = 1 "
                                        "AND {} = ? ORDER BY workload_id, target_id, cache",
                                        kTargetColumns, kFinalists, column),
                            {value});
  std::vector<Problem> problems;
  while (rows.next()) problems.push_back(read_problem(rows));
  return problems;
}

}  // namespace

void FinalsTable::add(const Problem& problem, const std::vector<Trial>& trials,
                      const std::vector<Finalist>& finalists) {
  db_->connection.transaction([&] {
    for (const Trial& trial : trials) TrialTable(*db_).add(trial);
    db_->connection.execute(
        "INSERT INTO finals (workload_id, target_id, cache, witness_id, created_ms) "
        "VALUES (?, ?, ?, ?, ?)",
        {db_->intern(problem.workload), db_->intern(problem.target), name(problem.cache),
         db_->intern(trials.empty() ? Provenance{} : trials[0].provenance), unix_milliseconds()});
    const int64_t finals = db_->connection.last_row_id();
    int64_t place = 0;
    for (const Finalist& each : finalists) {
      db_->connection.execute(
          fmt::format("INSERT INTO placings (finals_id, place, program_id, witness_id, {}) "
                      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      kFigures),
          {finals, ++place, insert_program(db_->connection, each.program),
           db_->intern(each.provenance), each.candidate.family, to_text(each.candidate.config),
           each.time_us, each.spread, each.error,
           null_unless(each.default_time_us > 0, each.default_time_us), each.vendor,
           null_unless(each.vendor_time_us > 0, each.vendor_time_us), each.toolchain,
           name(each.doubt), null_unless(each.vendor_tf32_time_us > 0, each.vendor_tf32_time_us)});
    }
  });
}

std::vector<Finalist> FinalsTable::finalists(const Problem& problem) const {
  sql::Rows rows = db_->connection.query(
      fmt::format("SELECT {}, program_id, {} FROM {} JOIN witnesses ON witnesses.id = witness_id "
                  "WHERE workloads.text = ? AND targets.name = ? AND cache = ? ORDER BY place",
                  kFigures, kProvenanceColumns, kFinalists),
      {to_text(problem.workload), problem.target.name(), name(problem.cache)});
  std::vector<Finalist> finalists;
  while (rows.next()) {
    Finalist& finalist = finalists.emplace_back(read_figures(rows));
    finalist.program = read_program(db_->connection, rows.text());
    finalist.provenance = read_provenance(rows);
  }
  return finalists;
}

std::vector<Answer> FinalsTable::search(const std::vector<std::string>& words,
                                        int64_t limit) const {
  sql::Rows rows = db_->connection.query(
      fmt::format("SELECT workloads.text || ' ' || targets.name || ' ' || cache || ' ' || family, "
                  "workloads.text, {}, cache, {} FROM {} WHERE place = 1 ORDER BY finals_id DESC",
                  kTargetColumns, kFigures, kFinalists));
  std::vector<Answer> found;
  while (std::ssize(found) < limit && rows.next()) {
    const std::string text = rows.text();
    const auto is_in_it = [&](const std::string& word) { return text.find(word) != text.npos; };
    if (std::all_of(words.begin(), words.end(), is_in_it))
      found.push_back({read_problem(rows), Match::exact, false, read_figures(rows)});
  }
  return found;
}

std::vector<Workload> FinalsTable::tuned_workloads(const std::string& after, int64_t limit) const {
  sql::Rows rows = db_->connection.query(
      "SELECT text FROM workloads WHERE text > ? AND EXISTS "
      "(SELECT 1 FROM finalists WHERE workload_id = workloads.id) ORDER BY text LIMIT ?",
      {after, limit});
  std::vector<Workload> workloads;
  while (rows.next()) workloads.push_back(parse_workload(rows.text()));
  return workloads;
}

std::vector<Problem> FinalsTable::tuned(const Workload& workload) const {
  return tuned_where(db_->connection, "workloads.text", to_text(workload));
}

std::vector<Problem> FinalsTable::tuned(const Target& target) const {
  return tuned_where(db_->connection, "targets.name", target.name());
}

std::vector<Workload> FinalsTable::kernels_named(const std::string& name) const {
  sql::Rows rows = db_->connection.query(
      "SELECT text FROM workloads WHERE text BETWEEN ? AND ? AND EXISTS "
      "(SELECT 1 FROM finalists WHERE workload_id = workloads.id) ORDER BY "
      "(SELECT max(created_ms) FROM job_items JOIN jobs ON jobs.id = job_id "
      " WHERE workload_id = workloads.id AND brings_kernels) DESC, id DESC",
      texts_around_kernel(name));
  std::vector<Workload> kernels;
  while (rows.next()) kernels.push_back(parse_workload(rows.text()));
  return kernels;
}

std::vector<Target> FinalsTable::targets() const {
  sql::Rows rows =
      db_->connection.query(fmt::format("SELECT {} FROM targets ORDER BY id DESC", kTargetColumns));
  std::vector<Target> targets;
  while (rows.next()) targets.push_back(read_target(rows));
  return targets;
}

}  // namespace hone
