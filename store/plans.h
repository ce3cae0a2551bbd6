// The table of whole models' plans, which a database and a snapshot have alike.
#pragma once

#include "schema/plan_record.h"
#include "store/sqlite.h"

namespace hone {

// It takes the place of one with the same key and target.
void save_plan(sql::Connection& db, const PlanRecord& record);
// An empty key or target stands for any.
std::vector<PlanRecord> read_plans(const sql::Connection& db, const std::string& target,
                                   const std::string& key);
std::vector<PlanRecord> plans_of_job(const sql::Connection& db, int64_t job);

}  // namespace hone
