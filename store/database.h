// An open database, with the rows that the other tables refer to by number.
#pragma once

#include "schema/access.h"
#include "schema/workload.h"
#include "store/sqlite.h"

namespace hone {

struct Database {
  // These add a row unless there is one, and give its id.
  int64_t intern(const Workload& workload);
  int64_t intern(const Target& target);
  int64_t intern(const Provenance& provenance);

  // Gives the same workload, and a custom kernel with its definition if that is stored.
  Workload defined(const Workload& workload) const;

  sql::Connection connection;
};

}  // namespace hone
