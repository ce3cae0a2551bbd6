#include "store/migrate.h"

#include "base/embedded.h"
#include "base/error.h"
#include "store/columns.h"

namespace hone {

const EmbeddedFiles& embedded_migrations();

const std::vector<std::string>& migrations() {
  static const std::vector<std::string> scripts = [] {
    std::vector<std::string> in_order;
    for (const auto& [path, text] : embedded_migrations()) in_order.emplace_back(text);
    return in_order;
  }();
  return scripts;
}

size_t checked_format(const sql::Connection& db, const std::string& path, size_t newest) {
  // One statement, so that a server that is creating the file cannot be seen half way.
  sql::Rows header = db.query(
      "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_user_version, pragma_application_id");
  header.next();
  const int64_t format = header.integer();
  const int64_t application = header.integer();
  if (format == 0 && application == 0 && header.integer() == 0) return 0;
  if (application == kSnapshotId)
    reject("{} is a snapshot, which is for libhone; give the database that it was made from", path);
  if (application != kDatabaseId || format < 1) {
    reject("{} is an SQLite database, but not one of Hone's; it was left untouched", path);
  }
  if (static_cast<size_t>(format) > newest) {
    fail(
        "{} is from a newer release of Hone (format {}; this one reads up to {}) and was left "
        "untouched; upgrade Hone to use it",
        path, format, newest);
  }
  return format;
}

void migrate(sql::Connection& db, const std::string& path,
             const std::vector<std::string>& scripts) {
  for (size_t done = checked_format(db, path, scripts.size()); done < scripts.size(); ++done) {
    db.transaction([&] {
      db.script(scripts[done]);
      db.script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};", kDatabaseId,
                            done + 1));
    });
  }
}

}  // namespace hone
