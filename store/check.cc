// Checks a database: SQLite's own structures first, and then that every record reads.
#include <algorithm>

#include "store/columns.h"
#include "store/database_files.h"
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

// Holds the file's length to what its header says, since SQLite only calls a short file malformed.
std::optional<std::string> shortfall_of(const Path& path) {
  constexpr size_t kHeaderBytes = 100;
  constexpr std::string_view kMagic = "SQLite format 3";
  const uint64_t bytes = std::filesystem::file_size(path);
  if (bytes == 0) return "it is empty";
  const std::string header = first_bytes(path, kHeaderBytes);
  if (!kMagic.starts_with(header.substr(0, kMagic.size()))) return std::nullopt;
  if (bytes < kHeaderBytes) return fmt::format("it is cut short after {} bytes", bytes);
  const auto big_endian = [&](size_t at, size_t length) {
    uint64_t number = 0;
    for (const unsigned char byte : header.substr(at, length)) number = number << 8 | byte;
    return number;
  };
  const uint64_t page_bytes = big_endian(16, 2) == 1 ? 65536 : big_endian(16, 2);
  const uint64_t due = page_bytes * big_endian(28, 4);
  if (bytes >= due) return std::nullopt;
  return fmt::format("it is cut short: it has {} of the {} bytes that its header counts", bytes,
                     due);
}

// A writer may then be half way through lengthening the file.
bool has_log(const Path& path) {
  return std::ranges::any_of(std::array{"-wal", "-journal"}, [&](const char* suffix) {
    return !first_bytes(real_path(path).string() + suffix, 1).empty();
  });
}

}  // namespace

std::vector<std::string> faults_of_file(const Path& path, Tally& read) {
  if (!std::filesystem::exists(path)) reject("{} does not exist", path.string());
  const std::optional<std::string> shortfall =
      std::filesystem::is_regular_file(path) && !database_beside(path) ? shortfall_of(path)
                                                                       : std::nullopt;
  if (shortfall && !has_log(path)) return {"the file: " + *shortfall};
  std::vector<std::string> faults;
  try {
    faults = faults_of(Store::open_for_reading(path), read);
  } catch (const sql::Damage& damage) {
    faults = {fmt::format("the file: its list of tables cannot be read: {}", damage.reason())};
  }
  if (shortfall && !faults.empty()) faults.insert(faults.begin(), "the file: " + *shortfall);
  return faults;
}

std::vector<std::string> faults_of(const Store& store, Tally& read) {
  std::vector<std::string> faults;
  const auto attempt = [&](const std::string& part, const std::function<void()>& check) {
    const auto note = [&](const char* reason) {
      if (faults.size() < kMostFaults)
        faults.push_back(fmt::format("{}: {}", part, printable(reason, 500)));
    };
    try {
      check();
    } catch (const sql::Damage& damage) {
      note(damage.reason());
    } catch (const Error& error) {
      note(error.what());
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
