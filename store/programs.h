// The tables `programs` and `sources`, which a database and a snapshot both have. Most kernels
// share their files, so each file is stored once.
#pragma once

#include "schema/program.h"
#include "store/sqlite.h"

namespace hone {

// `id` is the digest of the text. Reading throws if it no longer is.
void insert_source(sql::Connection& db, const std::string& id, std::string_view text);
std::string read_source(const sql::Connection& db, const std::string& id);

// Gives its id.
std::string insert_program(sql::Connection& db, const Program& program);

// Throws if any of it has changed since it was stored.
Program read_program(const sql::Connection& db, const std::string& id);

}  // namespace hone
