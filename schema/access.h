// Who may do what. See docs/security.md.
#pragma once

#include <cstdint>
#include <string>

#include "base/enum_names.h"

namespace hone {

enum class TokenRole { read, submit, worker, admin, custom };
constexpr auto names_of(TokenRole) { return words("read", "submit", "worker", "admin", "custom"); }

// A worker's token is on many machines, and so can do nothing else; nor can any other act as one.
constexpr bool includes(TokenRole held, TokenRole needed) {
  if (held == needed || needed == TokenRole::worker) return held == needed;
  if (held == TokenRole::custom) return needed != TokenRole::admin;
  return held == TokenRole::admin || (held == TokenRole::submit && needed == TokenRole::read);
}

struct Token {
  std::string name;  // It is never used again, since records name it.
  TokenRole role = TokenRole::read;
  int64_t created_ms = 0;
  int64_t revoked_ms = 0;
  std::string digest;  // This digests the secret, which is not kept.
};

// Whose word a measurement rests on. A worker chooses its own name, but not its token's.
struct Provenance {
  std::string worker;
  std::string token;    // It is empty on a Unix socket, and with --insecure.
  std::string builder;  // The worker that compiled for it, if another did.
  std::string builder_token;
};

// Names witnesses by one of these. `worker` also stands for all names that begin with it and ':'.
struct Suspect {
  std::string worker;
  std::string token;
};

}  // namespace hone
