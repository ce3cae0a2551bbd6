// The entries that are lent to workers, so that their results still count after a restart.
#pragma once

#include "schema/lease.h"
#include "store/database.h"

namespace hone {

class LeaseTable {
 public:
  explicit LeaseTable(Database& db) : db_(&db) {}

  void add(const std::vector<LentEntry>& entries);
  void remove(uint64_t lease);
  // Lists them by lease, and then by entry.
  std::vector<LentEntry> list() const;

 private:
  Database* db_;
};

}  // namespace hone
