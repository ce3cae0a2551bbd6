#include "store/database.h"

#include "schema/custom/definition.h"
#include "store/columns.h"
#include "store/programs.h"

namespace hone {
namespace {

// Nearly every call finds the row.
int64_t id_of(sql::Connection& db, const std::string& query, const std::vector<sql::Value>& key,
              const std::function<void()>& insert) {
  if (sql::Rows row = db.query(query, key); row.next()) return row.integer();
  insert();
  return db.last_row_id();
}

}  // namespace

int64_t Database::intern(const Workload& workload) {
  const std::string text = to_text(workload);
  const int64_t id = id_of(connection, "SELECT id FROM workloads WHERE text = ?", {text}, [&] {
    connection.execute("INSERT INTO workloads (text) VALUES (?)", {text});
  });
  if (const Custom* kernel = workload.custom(); kernel != nullptr && kernel->definition) {
    const custom::Definition& definition = *kernel->definition;
    insert_source(connection, definition.id, definition.text);
    connection.execute("UPDATE workloads SET definition = ? WHERE text = ? AND definition IS NULL",
                       {definition.id, text});
  }
  return id;
}

Workload Database::defined(const Workload& workload) const {
  if (workload.custom() == nullptr || workload.custom()->definition) return workload;
  sql::Rows row =
      connection.query("SELECT definition FROM workloads WHERE text = ? AND definition IS NOT NULL",
                       {to_text(workload)});
  return row.next() ? custom::define_kernel(read_source(connection, row.text())) : workload;
}

int64_t Database::intern(const Target& target) {
  return id_of(connection, "SELECT id FROM targets WHERE name = ?", {target.name()},
               [&] { insert_target(connection, target); });
}

int64_t Database::intern(const Provenance& provenance) {
  const std::vector<sql::Value> key = {provenance.worker, provenance.token, provenance.builder,
                                       provenance.builder_token};
  return id_of(
      connection,
      fmt::format("SELECT id FROM witnesses WHERE ({}) = (?, ?, ?, ?)", kProvenanceColumns), key,
      [&] {
        connection.execute(
            fmt::format("INSERT INTO witnesses ({}) VALUES (?, ?, ?, ?)", kProvenanceColumns), key);
      });
}

}  // namespace hone
