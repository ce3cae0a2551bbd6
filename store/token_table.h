// The tokens that a server has given out.
#pragma once

#include "store/database.h"

namespace hone {

class TokenTable {
 public:
  explicit TokenTable(Database& db) : db_(&db) {}

  // Rejects a name that has been used.
  void add(const Token& token);
  // Throws `not_found`.
  void revoke(const std::string& name);
  std::vector<Token> list() const;
  // Sets a token's `revoked_ms` to any value, for the TokenLedger.
  void set_revoked(const std::string& digest, int64_t revoked_ms);

 private:
  Database* db_;
};

}  // namespace hone
