// Owners for SQLite's handles. Every failure is thrown with the file's name and SQLite's reason.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hone::sql {

// SQLite has found the file malformed. The message adds advice to the reason.
class Damage : public Error {
 public:
  Damage(const std::string& path, const std::string& reason)
      : Error(ErrorKind::failed,
              fmt::format("database {}: {}; `hone db check` says more, and a backup can replace it",
                          path, reason)),
        reason_(reason) {}
  const char* reason() const { return reason_.what(); }

 private:
  std::runtime_error reason_;  // Unlike a string, it is copied without throwing.
};

struct Blob {
  std::string bytes;
};
using Value = std::variant<std::monostate, int64_t, double, std::string, Blob>;

// Preparing a statement costs more than most queries, so each is kept, by its text, for the next.
using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
using IdleStatements = std::multimap<std::string, Statement, std::less<>>;

// A cursor over a statement's rows, which must not outlive its connection.
class Rows {
 public:
  Rows(Rows&&) = default;
  ~Rows();

  // Moves to the next row; false when there is none.
  bool next();
  // Each of these reads the next column of the row. NULL reads as 0 or empty.
  int64_t integer();
  double real();
  std::optional<double> optional_real();
  std::string text();
  std::string blob();

 private:
  friend class Connection;
  Rows(IdleStatements::node_type statement, IdleStatements& idle)
      : statement_(std::move(statement)), idle_(idle) {}
  sqlite3_stmt* get() const { return statement_.mapped().get(); }

  IdleStatements::node_type statement_;
  IdleStatements& idle_;
  int column_ = 0;
};

// Only one thread at a time may use it.
class Connection {
 public:
  enum class Mode { read, write };
  Connection(const std::string& path, Mode mode);

  // A writable copy of one moment of the database, in a temporary file that goes with it.
  Connection private_copy() const;

  sqlite3* handle() const { return handle_.get(); }

  Rows query(std::string_view sql, const std::vector<Value>& parameters = {}) const;
  // The first column of the first row, which must exist.
  int64_t scalar(std::string_view sql, const std::vector<Value>& parameters = {}) const;
  void execute(std::string_view sql, const std::vector<Value>& parameters = {});
  int64_t last_row_id() const;
  // Runs several statements that take no parameters.
  void script(const std::string& sql);
  // Commits all that `changes` does, or nothing if it throws. Inside another, it is part of that.
  void transaction(const std::function<void()>& changes);

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::unique_ptr<IdleStatements> idle_ = std::make_unique<IdleStatements>();
};

}  // namespace hone::sql
