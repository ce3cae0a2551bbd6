#include "schema/store/store.h"

#include <unistd.h>

#include "schema/custom/definition.h"
#include "schema/store/columns.h"
#include "schema/store/database_files.h"
#include "schema/store/migrate.h"
#include "schema/store/programs.h"
#include "schema/workload_text.h"

namespace hone {

using Mode = sql::Connection::Mode;

namespace {

std::string first_text(sql::Rows rows) { return rows.next() ? rows.text() : ""; }

bool has_journal(const Path& path) {
  return std::filesystem::exists(real_path(path).string() + "-journal");
}

// With a rollback journal, a commit has to wait for readers, such as a backup. It is complete once
// the journal is gone, so the folder is flushed too.
void choose_journal(sql::Connection& db, const Path& path) {
  if (can_use_write_ahead_log(path) && first_text(db.query("PRAGMA journal_mode = WAL")) == "wal")
    return db.script("PRAGMA synchronous = FULL");
  db.script(
      "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA; PRAGMA busy_timeout = 300000;");
}

}  // namespace

void Store::check_usable(const Path& path) {
  if (std::filesystem::is_directory(path)) reject("{} is a folder, not a database", path.string());
  if (const std::optional<Path> owner = database_beside(path))
    reject("{} belongs to the database {}, and is not one itself", path.string(), owner->string());
  // Only a writer can roll back a journal that a crash has left.
  const std::string file = std::filesystem::absolute(path);
  if (std::filesystem::exists(file) && !has_journal(path)) {
    checked_format(sql::Connection(file, Mode::read), path, migrations().size());
  }
}

Store Store::open_for_writing(const Path& path) {
  check_usable(path);  // Even closing a writing connection can change the file.
  sql::Connection db(std::filesystem::absolute(path), Mode::write);
  migrate(db, path, migrations());
  choose_journal(db, path);
  db.script("PRAGMA foreign_keys = ON");
  return Store(std::move(db));
}

Store Store::open_for_reading(const Path& path) {
  check_usable(path);
  if (std::filesystem::exists(path)) {
    if (has_journal(path) && access(path.c_str(), W_OK) == 0)
      sql::Connection(std::filesystem::absolute(path), Mode::write).scalar("PRAGMA user_version");
    sql::Connection db(std::filesystem::absolute(path), Mode::read);
    const size_t format = checked_format(db, path, migrations().size());
    if (format == migrations().size()) return Store(std::move(db));
    if (format > 0) {
      // Only the one writer may upgrade the file itself.
      sql::Connection copy = db.private_copy();
      migrate(copy, path, migrations());
      return Store(std::move(copy));
    }
  }
  sql::Connection empty(":memory:", Mode::write);
  migrate(empty, path, migrations());
  return Store(std::move(empty));
}

std::unique_ptr<LogFlusher> Store::defer_flushing() {
  if (first_text(db_.query("PRAGMA journal_mode")) != "wal") return nullptr;
  db_.script("PRAGMA synchronous = NORMAL; SELECT 1 FROM jobs LIMIT 1;");  // Which makes the log.
  sql::Rows file = db_.query("SELECT file FROM pragma_database_list WHERE name = 'main'");
  file.next();
  return std::make_unique<LogFlusher>(file.text());
}

void Store::settle() {
  try {
    db_.script(
        "PRAGMA busy_timeout = 200; PRAGMA synchronous = FULL; PRAGMA journal_mode = DELETE;");
  } catch (const Error&) {
    // The log stays beside the file, and the next connection takes it up.
  }
}

int64_t Store::intern(const Workload& workload) {
  const std::string text = to_text(workload);
  db_.execute("INSERT INTO workloads (text) VALUES (?) ON CONFLICT DO NOTHING", {text});
  if (const Custom* kernel = workload.custom(); kernel != nullptr && kernel->definition) {
    const custom::Definition& definition = *kernel->definition;
    insert_source(db_, definition.id, definition.text);
    db_.execute("UPDATE workloads SET definition = ? WHERE text = ? AND definition IS NULL",
                {definition.id, text});
  }
  return db_.scalar("SELECT id FROM workloads WHERE text = ?", {text});
}

Workload Store::defined(const Workload& workload) const {
  if (workload.custom() == nullptr || workload.custom()->definition) return workload;
  sql::Rows row =
      db_.query("SELECT definition FROM workloads WHERE text = ? AND definition IS NOT NULL",
                {to_text(workload)});
  return row.next() ? custom::define_kernel(read_source(db_, row.text())) : workload;
}

int64_t Store::intern(const Target& target) {
  insert_target(db_, target);
  return db_.scalar("SELECT id FROM targets WHERE name = ?", {target.name()});
}

int64_t Store::intern(const Witness& witness) {
  const std::vector<sql::Value> key = {witness.worker, witness.token, witness.builder,
                                       witness.builder_token};
  db_.execute(fmt::format("INSERT INTO witnesses ({}) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                          kWitnessColumns),
              key);
  return db_.scalar(
      fmt::format("SELECT id FROM witnesses WHERE ({}) = (?, ?, ?, ?)", kWitnessColumns), key);
}

std::vector<Target> Store::targets() const {
  sql::Rows rows =
      db_.query(fmt::format("SELECT {} FROM targets ORDER BY id DESC", kTargetColumns));
  std::vector<Target> targets;
  while (rows.next()) targets.push_back(read_target(rows));
  return targets;
}

}  // namespace hone
