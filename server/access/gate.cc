#include "server/access/gate.h"

#include <algorithm>

#include "schema/rpc/secrets.h"

namespace hone {

void Gate::set_tokens(const std::vector<Token>& tokens) {
  const std::lock_guard lock(mutex_);
  for (const Token& token : tokens)
    accounts_.try_emplace(token.digest, Account{token, rate_, clock_()}).first->second.token =
        token;
}

Gate::Account& Gate::account_of(std::string_view secret) {
  if (secret.empty())
    fail(ErrorKind::unauthenticated, "this needs a token, as 'authorization: Bearer TOKEN'");
  const auto found = accounts_.find(rpc::secret_digest(secret));
  if (found == accounts_.end()) fail(ErrorKind::unauthenticated, "the token is not known");
  if (found->second.token.revoked_ms != 0)
    fail(ErrorKind::unauthenticated, "the token {} has been revoked", found->second.token.name);
  return found->second;
}

void Gate::recognise(std::string_view secret) {
  const std::lock_guard lock(mutex_);
  account_of(secret);
}

Caller Gate::admit(std::string_view secret, TokenRole needed, double cost) {
  const std::lock_guard lock(mutex_);
  Account& account = account_of(secret);
  const Token& token = account.token;
  if (!includes(token.role, needed)) {
    fail(ErrorKind::forbidden, "this needs the role {}, and the token {} has the role {}",
         name(needed), token.name, name(token.role));
  }
  const double now = clock_();
  account.credit = std::min(rate_, account.credit + rate_ * (now - account.counted));
  account.counted = now;
  if (cost > 0 && account.credit <= 0) {
    fail(ErrorKind::exhausted, "the token {} is over its rate; try again in {:.1f} s", token.name,
         0.1 - account.credit / rate_);
  }
  account.credit -= cost;
  return {token.name, token.role};
}

std::string_view bearer_token(std::string_view header) {
  constexpr std::string_view kScheme = "bearer ";
  return to_lower(header.substr(0, kScheme.size())) == kScheme ? trim(header.substr(kScheme.size()))
                                                               : "";
}

}  // namespace hone
