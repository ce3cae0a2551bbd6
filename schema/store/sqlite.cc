#include "schema/store/sqlite.h"

#include <sqlite3.h>

#include "base/error.h"

namespace hone::sql {
namespace {

void check(sqlite3* handle, int result) {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  fail(result == SQLITE_NOTADB ? ErrorKind::bad_input : ErrorKind::failed, "database {}: {}",
       sqlite3_db_filename(handle, "main"), sqlite3_errmsg(handle));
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
  return sqlite3_bind_null(statement, index);
}

}  // namespace

Rows::Rows(sqlite3_stmt* statement) : statement_(statement, sqlite3_finalize) {}

bool Rows::next() {
  const int result = sqlite3_step(statement_.get());
  check(sqlite3_db_handle(statement_.get()), result);
  column_ = 0;
  return result == SQLITE_ROW;
}

int64_t Rows::integer() { return sqlite3_column_int64(statement_.get(), column_++); }

double Rows::real() { return sqlite3_column_double(statement_.get(), column_++); }

std::optional<double> Rows::optional_real() {
  const bool null = sqlite3_column_type(statement_.get(), column_) == SQLITE_NULL;
  const double value = real();
  return null ? std::nullopt : std::optional(value);
}

std::string Rows::text() {
  const unsigned char* text = sqlite3_column_text(statement_.get(), column_++);
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

Connection::Connection(const std::string& path, Mode mode) : handle_(nullptr, sqlite3_close) {
  sqlite3* handle = nullptr;
  const int flags =
      mode == Mode::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  const int result = sqlite3_open_v2(path.c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  if (result != SQLITE_OK) fail("database {}: {}", path, sqlite3_errstr(result));
  sqlite3_busy_timeout(handle, 10'000);
}

Rows Connection::query(std::string_view sql, const std::vector<Value>& parameters) const {
  sqlite3_stmt* statement = nullptr;
  check(handle_.get(), sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()),
                                          &statement, nullptr));
  Rows rows(statement);
  int index = 0;
  for (const Value& value : parameters) check(handle_.get(), bind(statement, ++index, value));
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
