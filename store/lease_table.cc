#include "store/lease_table.h"

#include "store/columns.h"

namespace hone {

void LeaseTable::add(const std::vector<LentEntry>& entries) {
  db_->connection.transaction([&] {
    for (const LentEntry& each : entries) {
      db_->connection.execute(
          "INSERT INTO lent (lease, entry, worker_id, job_id, position, family, config, "
          "program_id, "
          "witness_id, toolchain) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {static_cast<int64_t>(each.lease), static_cast<int64_t>(each.entry), each.worker,
           each.job, static_cast<int64_t>(each.item), each.candidate.family,
           to_text(each.candidate.config), each.program_id, db_->intern(each.provenance),
           each.toolchain});
    }
  });
}

void LeaseTable::remove(uint64_t lease) {
  db_->connection.execute("DELETE FROM lent WHERE lease = ?", {static_cast<int64_t>(lease)});
}

std::vector<LentEntry> LeaseTable::list() const {
  sql::Rows rows = db_->connection.query(fmt::format(
      "SELECT lease, entry, worker_id, job_id, position, family, config, program_id, {}, "
      "toolchain FROM lent JOIN witnesses ON id = witness_id ORDER BY lease, entry",
      kProvenanceColumns));
  std::vector<LentEntry> entries;
  while (rows.next()) {
    entries.push_back({static_cast<uint64_t>(rows.integer()),
                       static_cast<size_t>(rows.integer()),
                       rows.text(),
                       rows.integer(),
                       static_cast<size_t>(rows.integer()),
                       {rows.text(), parse_config(rows.text())},
                       rows.text(),
                       read_provenance(rows),
                       rows.text()});
  }
  return entries;
}

}  // namespace hone
