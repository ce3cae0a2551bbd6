#include "store/snapshot.h"

#include <algorithm>

#include "base/embedded.h"
#include "store/columns.h"
#include "store/plans.h"
#include "store/programs.h"

namespace hone {

const EmbeddedFiles& embedded_snapshot_format();

namespace {

using Mode = sql::Connection::Mode;

void create_tables(sql::Connection& db) {
  db.script(std::string(embedded_snapshot_format().begin()->second));
  db.script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};", kSnapshotId,
                        kSnapshotFormat));
}

void add_finalists(sql::Connection& db, const Problem& problem,
                   const std::vector<Finalist>& finalists) {
  int64_t place = 0;
  for (const Finalist& finalist : finalists) {
    const std::string id = insert_program(db, finalist.program);
    db.execute(
        "INSERT INTO finalists (workload, target, cache, place, family, config, time_us, error, "
        "program_id, program_version, doubt) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {to_text(problem.workload), problem.target.name(), name(problem.cache), ++place,
         finalist.candidate.family, to_text(finalist.candidate.config), finalist.time_us,
         finalist.error, id, int64_t{finalist.program.version()}, name(finalist.doubt)});
  }
}

std::vector<Target> chosen_targets(const Bests& bests, const std::vector<TargetChoice>& choices) {
  std::vector<Target> targets = bests.targets();
  std::erase_if(targets, [&](const Target& target) { return bests.tuned(target).empty(); });
  for (const TargetChoice& choice : choices) {
    if (std::ranges::none_of(targets, [&](const Target& each) { return choice.covers(each); }))
      reject("nothing is tuned for {}; tuned: {}", describe(choice), describe(targets));
  }
  std::erase_if(targets, [&](const Target& target) {
    return !choices.empty() &&
           std::ranges::none_of(choices, [&](const auto& choice) { return choice.covers(target); });
  });
  return targets;
}

// The order of the programs tells a reader which source a kernel's name means.
std::multimap<int64_t, Problem, std::greater<>> oldest_kernels_first(
    const Bests& bests, const std::vector<Problem>& problems) {
  std::map<std::string, std::vector<Workload>> by_name;
  std::multimap<int64_t, Problem, std::greater<>> by_age;
  for (const Problem& problem : problems) {
    int64_t age = 0;
    if (const Custom* kernel = problem.workload.custom()) {
      std::vector<Workload>& named = by_name[kernel->name];
      if (named.empty()) named = bests.kernels_named(kernel->name);
      age = std::ranges::find(named, problem.workload) - named.begin();
    }
    by_age.emplace(age, problem);
  }
  return by_age;
}

sql::Connection open_checked(const Path& path) {
  if (!std::filesystem::is_regular_file(path)) {
    reject("the snapshot {} {}", path.string(),
           std::filesystem::exists(path) ? "is not a file" : "does not exist");
  }
  sql::Connection db(std::filesystem::absolute(path), Mode::read);
  const int64_t application = db.scalar("PRAGMA application_id");
  if (application == kDatabaseId)
    reject("{} is a database; `hone db snapshot` makes a snapshot of it", path.string());
  if (application != kSnapshotId) reject("{} is not one of Hone's snapshots", path.string());
  if (const int64_t format = db.scalar("PRAGMA user_version"); format > kSnapshotFormat) {
    fail("{} has the snapshot format {}, and this release reads {}", path.string(), format,
         kSnapshotFormat);
  }
  // One transaction for good, or each query would lock the file and look for a journal.
  db.script("PRAGMA cache_size = -16000; BEGIN; SELECT 1 FROM targets LIMIT 1;");
  return db;
}

std::string finalists_query(const sql::Connection& db) {
  const bool has_doubts =
      db.scalar("SELECT count(*) FROM pragma_table_info('finalists') WHERE name = 'doubt'") > 0;
  return fmt::format(
      "SELECT family, config, time_us, error, {}, program_id FROM finalists "
      "WHERE workload = ? AND target = ? AND cache = ? AND program_version <= ? ORDER BY place",
      has_doubts ? "doubt" : "'none'");
}

sql::Rows finalist_rows(const sql::Connection& db, const std::string& query,
                        const Problem& problem) {
  return db.query(query, {to_text(problem.workload), problem.target.name(), name(problem.cache),
                          int64_t{kProgramVersion}});
}

Finalist read_snapshot_figures(sql::Rows& row) {
  return {.candidate = {row.text(), parse_config(row.text())},
          .time_us = row.real(),
          .error = row.real(),
          .doubt = parse_enum<Doubt>("doubt", row.text())};
}

// A later release may know operators, types and back ends that this one does not.
template <class Read>
auto readable_rows(sql::Rows rows, Read read) {
  std::vector<decltype(read(rows))> values;
  while (rows.next()) {
    try {
      values.push_back(read(rows));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
    }
  }
  return values;
}

}  // namespace

void write_snapshot(const Bests& bests, const SnapshotFilter& filter, const Path& path) {
  std::vector<Target> targets = chosen_targets(bests, filter.targets);
  std::ranges::reverse(targets);
  sql::Connection db(std::filesystem::absolute(path), Mode::write);
  db.transaction([&] {
    create_tables(db);
    std::vector<Problem> problems;
    for (const Target& target : targets) {
      for (Problem& problem : bests.tuned(target)) {
        if (!filter.workloads.empty() &&
            std::ranges::count(filter.workloads, problem.workload) == 0)
          continue;
        insert_target(db, target);
        problems.push_back(std::move(problem));
      }
      for (const PlanRecord& plan : bests.plans(target.name(), "")) save_plan(db, plan);
    }
    for (const auto& [age, problem] : oldest_kernels_first(bests, problems))
      add_finalists(db, problem, bests.finalists(problem));
  });
  db.script("VACUUM");
}

void add_binaries(const Path& snapshot, const std::map<std::string, std::string>& binaries) {
  sql::Connection db(std::filesystem::absolute(snapshot), Mode::write);
  db.transaction([&] {
    for (const auto& [program, bytes] : binaries) {
      db.execute("INSERT OR REPLACE INTO binaries (program_id, digest, bytes) VALUES (?, ?, ?)",
                 {program, digest(bytes), sql::Blob{bytes}});
    }
  });
}

Snapshot::Snapshot() : db_(":memory:", Mode::write) {
  create_tables(db_);
  finalists_query_ = finalists_query(db_);
}

Snapshot::Snapshot(const Path& path)
    : db_(open_checked(path)), finalists_query_(finalists_query(db_)) {}

std::vector<Finalist> Snapshot::finalists(const Problem& problem) const {
  const std::lock_guard lock(mutex_);
  return readable_rows(finalist_rows(db_, finalists_query_, problem), [&](sql::Rows& row) {
    Finalist finalist = read_snapshot_figures(row);
    finalist.program = read_program(db_, row.text());
    return finalist;
  });
}

std::vector<Finalist> Snapshot::figures(const Problem& problem) const {
  const std::lock_guard lock(mutex_);
  return readable_rows(finalist_rows(db_, finalists_query_, problem), read_snapshot_figures);
}

std::vector<Problem> Snapshot::tuned_where(std::string_view column,
                                           const std::string& value) const {
  const std::lock_guard lock(mutex_);
  return readable_rows(
      db_.query(fmt::format("SELECT workload, {}, cache FROM finalists JOIN targets "
                            "ON targets.name = target WHERE place = 1 AND {} = ?",
                            kTargetColumns, column),
                {value}),
      read_problem);
}

std::vector<Problem> Snapshot::tuned(const Workload& workload) const {
  return tuned_where("workload", to_text(workload));
}

std::vector<Problem> Snapshot::tuned(const Target& target) const {
  return tuned_where("target", target.name());
}

Workload Snapshot::defined(const Workload& workload) const {
  if (workload.custom() == nullptr || workload.custom()->definition) return workload;
  const std::lock_guard lock(mutex_);
  sql::Rows row = db_.query(
      "SELECT program_id FROM finalists WHERE workload = ? AND program_version <= ? LIMIT 1",
      {to_text(workload), int64_t{kProgramVersion}});
  return row.next() ? read_program(db_, row.text()).workload : workload;
}

std::vector<Workload> Snapshot::kernels_named(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return readable_rows(
      db_.query(
          "SELECT workload FROM finalists JOIN programs ON programs.id = program_id "
          "WHERE workload BETWEEN ? AND ? GROUP BY workload ORDER BY max(programs.rowid) DESC",
          texts_around_kernel(name)),
      [](sql::Rows& row) { return parse_workload(row.text()); });
}

std::vector<Target> Snapshot::targets() const {
  const std::lock_guard lock(mutex_);
  return readable_rows(
      db_.query(fmt::format("SELECT {} FROM targets ORDER BY rowid DESC", kTargetColumns)),
      read_target);
}

std::vector<PlanRecord> Snapshot::plans(const std::string& target, const std::string& key) const {
  const std::lock_guard lock(mutex_);
  if (db_.scalar("SELECT count(*) FROM sqlite_schema WHERE name = 'plans'") == 0) return {};
  return read_plans(db_, target, key);
}

std::optional<std::string> Snapshot::binary(const Program& program) const {
  const std::string id = program.id();
  const std::lock_guard lock(mutex_);
  sql::Rows row = db_.query("SELECT digest, bytes FROM binaries WHERE program_id = ?", {id});
  if (!row.next()) return std::nullopt;
  const std::string expected = row.text();
  std::string bytes = row.blob();
  if (digest(bytes) != expected) fail("the snapshot's prebuilt code is damaged");
  return bytes;
}

}  // namespace hone
