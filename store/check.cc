// Checks a database: SQLite's own structures first, and then that every record reads.
#include "store/columns.h"
#include "store/maintenance.h"
#include "store/programs.h"

namespace hone {
namespace {

constexpr size_t kMostFaults = 100;

void check_workload(sql::Rows& row) {
  const std::string text = row.text();
  if (to_text(parse_workload(text)) != text)
    fail("'{}' is not canonical, so no lookup finds it", printable(text));
}

void check_target(sql::Rows& row) {
  const std::string name = row.text();
  if (read_target(row).name() != name) fail("its fields do not give its name, {}", printable(name));
}

}  // namespace

std::vector<std::string> faults_of(const Store& store, Tally& read) {
  std::vector<std::string> faults;
  const auto attempt = [&](const std::string& part, const std::function<void()>& check) {
    try {
      check();
    } catch (const Error& error) {
      if (faults.size() < kMostFaults)
        faults.push_back(fmt::format("{}: {}", part, printable(error.what(), 500)));
    }
  };
  const auto each_row = [&](const std::string& part, const std::string& query,
                            const std::function<void(sql::Rows&)>& check) {
    attempt(part, [&] {
      for (sql::Rows rows = store.connection().query(query); rows.next();)
        attempt(part, [&] { check(rows); });
    });
  };
  each_row("the file", "PRAGMA integrity_check", [](sql::Rows& row) {
    if (const std::string verdict = row.text(); verdict != "ok") fail("{}", verdict);
  });
  each_row("a reference", "PRAGMA foreign_key_check", [](sql::Rows& row) {
    const std::string table = row.text();
    const int64_t number = row.integer();
    fail("row {} of {} names a row of {} that is missing", number, table, row.text());
  });
  each_row("a workload", "SELECT text FROM workloads", check_workload);
  each_row("a custom kernel", "SELECT text FROM workloads WHERE definition IS NOT NULL",
           [&](sql::Rows& row) {
             const Workload named = parse_workload(row.text());
             if (store.finals.defined(named) != named)
               fail("'{}' has another's definition", to_text(named));
           });
  each_row("a target", fmt::format("SELECT name, {} FROM targets", kTargetColumns), check_target);
  each_row("a program", "SELECT id FROM programs",
           [&](sql::Rows& row) { read_program(store.connection(), row.text()); });
  each_row("a plan", "SELECT json FROM plans",
           [](sql::Rows& row) { parse_plan_record(row.text()); });
  attempt("a job", [&] { read.jobs = std::ssize(store.jobs.list(0, INT64_MAX)); });
  attempt("a trial", [&] { store.trials.for_each({}, [&](const Trial&) { ++read.trials; }); });
  const auto check_finalists = [&](const Problem& problem) {
    for (const Finalist& finalist : store.finals.finalists(problem)) {
      if (finalist.program.workload != problem.workload) fail("its code is for another workload");
      ++read.finalists;
    }
  };
  attempt("a finalist", [&] {
    for (const Target& target : store.finals.targets()) {
      for (const Problem& problem : store.finals.tuned(target))
        attempt("a finalist of " + to_text(problem.workload), [&] { check_finalists(problem); });
    }
  });
  return faults;
}

}  // namespace hone
