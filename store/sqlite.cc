#include "store/sqlite.h"

#include <sqlite3.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace hone::sql {
namespace {

void check(sqlite3* handle, int result) {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  if (result == SQLITE_CORRUPT)
    throw Damage(sqlite3_db_filename(handle, "main"), sqlite3_errmsg(handle));
  std::string more;
  // SQLite's own record of it misses a failed commit.
  if (result == SQLITE_IOERR && errno != 0)
    more = " (" + std::generic_category().message(errno) + ")";
  fail(result == SQLITE_NOTADB ? ErrorKind::bad_input : ErrorKind::failed, "database {}: {}{}",
       sqlite3_db_filename(handle, "main"), sqlite3_errmsg(handle), more);
}

int bind(sqlite3_stmt* statement, int index, const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, index, *integer);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return sqlite3_bind_double(statement, index, *real);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_TRANSIENT,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Blob>(&value)) {
    return sqlite3_bind_blob64(statement, index, blob->bytes.data(), blob->bytes.size(),
                               SQLITE_TRANSIENT);
  }
  return sqlite3_bind_null(statement, index);
}

}  // namespace

Rows::~Rows() {
  if (!statement_) return;
  sqlite3_reset(get());
  sqlite3_clear_bindings(get());
  idle_.insert(std::move(statement_));
}

bool Rows::next() {
  const int result = sqlite3_step(get());
  check(sqlite3_db_handle(get()), result);
  column_ = 0;
  return result == SQLITE_ROW;
}

int64_t Rows::integer() { return sqlite3_column_int64(get(), column_++); }

double Rows::real() { return sqlite3_column_double(get(), column_++); }

std::optional<double> Rows::optional_real() {
  const bool null = sqlite3_column_type(get(), column_) == SQLITE_NULL;
  const double value = real();
  return null ? std::nullopt : std::optional(value);
}

std::string Rows::text() {
  const unsigned char* text = sqlite3_column_text(get(), column_++);
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

std::string Rows::blob() {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(get(), column_));
  const int size = sqlite3_column_bytes(get(), column_++);
  return bytes == nullptr ? "" : std::string(bytes, size);
}

Connection::Connection(const std::string& path, Mode mode) : handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int flags =
      mode == Mode::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  const int result = sqlite3_open_v2(path.c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  if (result != SQLITE_OK) fail("database {}: {}", path, sqlite3_errstr(result));
  sqlite3_busy_timeout(handle, 10'000);
}

Connection Connection::private_copy() const {
  Connection copy("", Mode::write);
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle_.get(), "main", handle_.get(), "main");
  if (backup == nullptr) check(copy.handle_.get(), sqlite3_errcode(copy.handle_.get()));
  const int result = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  if (result != SQLITE_DONE) {
    fail("database {}: cannot make a temporary copy: {}",
         sqlite3_db_filename(handle_.get(), "main"), sqlite3_errstr(result));
  }
  return copy;
}

Rows Connection::query(std::string_view sql, const std::vector<Value>& parameters) const {
  auto idle = idle_->find(sql);
  if (idle == idle_->end()) {
    sqlite3_stmt* made = nullptr;
    check(handle_.get(), sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()),
                                            &made, nullptr));
    idle = idle_->emplace(sql, Statement(made, sqlite3_finalize));
  }
  Rows rows(idle_->extract(idle), *idle_);
  int index = 0;
  for (const Value& value : parameters) check(handle_.get(), bind(rows.get(), ++index, value));
  return rows;
}

int64_t Connection::scalar(std::string_view sql, const std::vector<Value>& parameters) const {
  Rows rows = query(sql, parameters);
  if (!rows.next()) fail("the database has no row for: {}", sql);
  return rows.integer();
}

void Connection::execute(std::string_view sql, const std::vector<Value>& parameters) {
  Rows rows = query(sql, parameters);
  while (rows.next()) {
  }
}

int64_t Connection::last_row_id() const { return sqlite3_last_insert_rowid(handle_.get()); }

void Connection::script(const std::string& sql) {
  check(handle_.get(), sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::transaction(const std::function<void()>& changes) {
  if (sqlite3_get_autocommit(handle_.get()) == 0) return changes();
  script("BEGIN IMMEDIATE");
  try {
    changes();
    script("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace hone::sql
