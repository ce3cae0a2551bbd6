// The files that make up a database, and what their file system allows.
#pragma once

#include <array>
#include <cstdint>

#include "base/files.h"

namespace hone {

// This is what follows a database's name in the names of the files beside it.
constexpr std::array<const char*, 4> kSideFileSuffixes = {"-wal", "-shm", "-journal", ".lock"};

// The absolute path with every link followed, even one to a file that does not exist yet.
Path real_path(const Path& path);

// The first bytes of a regular file, or nothing. Closing a file drops this process's SQLite locks
// on it, so this and the next two are not for a database that it has open.
std::string first_bytes(const Path& path, size_t count);
bool is_sqlite_file(const Path& path);
// The existing database that has, or would have, a side file at `path`.
std::optional<Path> database_beside(const Path& path);
// Tells whether a file that starts so is a join string, a private key or a certificate.
bool holds_key(std::string_view head);

// Tells whether other hosts may have a file system of this type, as statfs gives it, mounted too.
bool is_network_file_system(uint32_t type);

// A write-ahead log is indexed in shared memory, which hosts do not share. So it is ruled out on a
// network file system, and wherever $HONE_JOURNAL is "rollback".
bool can_use_write_ahead_log(const Path& database);

}  // namespace hone
