#include "store/token_table.h"

#include "base/clock.h"

namespace hone {

void TokenTable::add(const Token& token) {
  if (db_->connection.scalar("SELECT count(*) FROM tokens WHERE name = ?", {token.name}) > 0)
    reject("the name {} has been given to a token before; choose another", token.name);
  db_->connection.execute(
      "INSERT INTO tokens (name, role, created_ms, revoked_ms, digest) VALUES (?, ?, ?, 0, ?)",
      {token.name, name(token.role), token.created_ms, token.digest});
}

void TokenTable::revoke(const std::string& name) {
  if (db_->connection.scalar("SELECT count(*) FROM tokens WHERE name = ?", {name}) == 0)
    fail(ErrorKind::not_found, "no token has that name; `hone token list` shows them");
  db_->connection.execute("UPDATE tokens SET revoked_ms = ? WHERE name = ? AND revoked_ms = 0",
                          {unix_milliseconds(), name});
}

void TokenTable::set_revoked(const std::string& digest, int64_t revoked_ms) {
  db_->connection.execute("UPDATE tokens SET revoked_ms = ? WHERE digest = ?",
                          {revoked_ms, digest});
}

std::vector<Token> TokenTable::list() const {
  sql::Rows rows = db_->connection.query(
      "SELECT name, role, created_ms, revoked_ms, digest FROM tokens ORDER BY rowid");
  std::vector<Token> tokens;
  while (rows.next()) {
    tokens.push_back({rows.text(), parse_enum<TokenRole>("role", rows.text()), rows.integer(),
                      rows.integer(), rows.text()});
  }
  return tokens;
}

}  // namespace hone
