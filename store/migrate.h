// The database's format number is the count of migrations applied to it. A migration that has been
// released is never edited: a change of format is a new file in migrations/.
#pragma once

#include <string>
#include <vector>

#include "store/sqlite.h"

namespace hone {

// The scripts of this release, in order.
const std::vector<std::string>& migrations();

// The format of the database, 0 if it is empty. Only reads. Refuses another program's database,
// and a format above `newest`. `path` is for messages.
size_t checked_format(const sql::Connection& db, const std::string& path, size_t newest);

// Applies the scripts that the database lacks, each in a transaction with its format number.
void migrate(sql::Connection& db, const std::string& path, const std::vector<std::string>& scripts);

}  // namespace hone
