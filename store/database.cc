#include "store/database.h"

#include "schema/custom/definition.h"
#include "store/columns.h"
#include "store/programs.h"

namespace hone {

int64_t Database::intern(const Workload& workload) {
  const std::string text = to_text(workload);
  connection.execute("INSERT INTO workloads (text) VALUES (?) ON CONFLICT DO NOTHING", {text});
  if (const Custom* kernel = workload.custom(); kernel != nullptr && kernel->definition) {
    const custom::Definition& definition = *kernel->definition;
    insert_source(connection, definition.id, definition.text);
    connection.execute("UPDATE workloads SET definition = ? WHERE text = ? AND definition IS NULL",
                       {definition.id, text});
  }
  return connection.scalar("SELECT id FROM workloads WHERE text = ?", {text});
}

Workload Database::defined(const Workload& workload) const {
  if (workload.custom() == nullptr || workload.custom()->definition) return workload;
  sql::Rows row =
      connection.query("SELECT definition FROM workloads WHERE text = ? AND definition IS NOT NULL",
                       {to_text(workload)});
  return row.next() ? custom::define_kernel(read_source(connection, row.text())) : workload;
}

int64_t Database::intern(const Target& target) {
  insert_target(connection, target);
  return connection.scalar("SELECT id FROM targets WHERE name = ?", {target.name()});
}

int64_t Database::intern(const Provenance& provenance) {
  const std::vector<sql::Value> key = {provenance.worker, provenance.token, provenance.builder,
                                       provenance.builder_token};
  connection.execute(
      fmt::format("INSERT INTO witnesses ({}) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                  kProvenanceColumns),
      key);
  return connection.scalar(
      fmt::format("SELECT id FROM witnesses WHERE ({}) = (?, ?, ?, ?)", kProvenanceColumns), key);
}

}  // namespace hone
