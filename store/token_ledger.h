// A record of the tokens' states outside the database, in DATABASE.keys/tokens.
//
// A backup knows nothing of what was revoked after it was made, so the database alone would revive
// those tokens when it is restored. The ledger stays in place, and never forgets a revocation. In
// case it is lost too, a backup's tokens are suspended until a ledger vouches for them.
#pragma once

#include <map>

#include "store/store.h"

namespace hone {

// Only the holder of the database's ServerLock may reconcile it, from one thread at a time.
class TokenLedger {
 public:
  explicit TokenLedger(const Path& database);

  // The result is false if its folder is closed to this user.
  bool is_accessible() const;

  // Revokes in the store what the ledger has as revoked, and the suspended tokens that it does not
  // know. Then records the store's tokens, on disk when it returns.
  void reconcile(Store& store) const;

  // This is for a new backup of the database.
  void suspend_tokens(Store& backup) const;

 private:
  // Gives each token's `revoked_ms` by its digest.
  std::map<std::string, int64_t> read() const;

  Path file_;
};

}  // namespace hone
