#include "store/store.h"

#include <unistd.h>

#include "store/database_files.h"
#include "store/migrate.h"

namespace hone {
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
    checked_format(sql::Connection(file, sql::Connection::Mode::read), path, migrations().size());
  }
}

Store Store::open_for_writing(const Path& path) {
  check_usable(path);  // Even closing a writing connection can change the file.
  sql::Connection db(std::filesystem::absolute(path), sql::Connection::Mode::write);
  migrate(db, path, migrations());
  choose_journal(db, path);
  db.script("PRAGMA foreign_keys = ON");
  return Store(std::move(db));
}

Store Store::open_for_reading(const Path& path) {
  check_usable(path);
  if (std::filesystem::exists(path)) {
    if (has_journal(path) && access(path.c_str(), W_OK) == 0)
      sql::Connection(std::filesystem::absolute(path), sql::Connection::Mode::write)
          .scalar("PRAGMA user_version");
    sql::Connection db(std::filesystem::absolute(path), sql::Connection::Mode::read);
    const size_t format = checked_format(db, path, migrations().size());
    if (format == migrations().size()) return Store(std::move(db));
    if (format > 0) {
      // Only the one writer may upgrade the file itself.
      sql::Connection copy = db.private_copy();
      migrate(copy, path, migrations());
      return Store(std::move(copy));
    }
  }
  sql::Connection empty(":memory:", sql::Connection::Mode::write);
  migrate(empty, path, migrations());
  return Store(std::move(empty));
}

std::unique_ptr<LogFlusher> Store::defer_flushing() {
  if (first_text(connection().query("PRAGMA journal_mode")) != "wal") return nullptr;
  // The writer waits for two flushes at each checkpoint, so it gets fewer than SQLite's default.
  // The query makes the log.
  connection().script(
      "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000; SELECT 1 FROM jobs LIMIT 1;");
  return std::make_unique<LogFlusher>(connection());
}

void Store::settle() {
  try {
    connection().script(
        "PRAGMA busy_timeout = 200; PRAGMA synchronous = FULL; PRAGMA journal_mode = DELETE;");
  } catch (const Error&) {
    // The log stays beside the file, and the next connection takes it up.
  }
}

}  // namespace hone
