#include "store/plans.h"

namespace hone {
namespace {

std::vector<PlanRecord> plans_in(sql::Rows rows) {
  std::vector<PlanRecord> records;
  while (rows.next()) records.push_back(parse_plan_record(rows.text()));
  return records;
}

}  // namespace

void save_plan(sql::Connection& db, const PlanRecord& record) {
  db.execute("INSERT OR REPLACE INTO plans (key, target, job, json) VALUES (?, ?, ?, ?)",
             {record.key, record.target, record.job, to_json_text(record)});
}

std::vector<PlanRecord> read_plans(const sql::Connection& db, const std::string& target,
                                   const std::string& key) {
  return plans_in(db.query("SELECT json FROM plans WHERE ?1 IN ('', target) AND ?2 IN ('', key)",
                           {target, key}));
}

std::vector<PlanRecord> plans_of_job(const sql::Connection& db, int64_t job) {
  return plans_in(db.query("SELECT json FROM plans WHERE job = ?", {job}));
}

}  // namespace hone
