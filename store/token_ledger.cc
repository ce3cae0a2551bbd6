#include "store/token_ledger.h"

#include <unistd.h>

#include <cerrno>

#include "base/clock.h"
#include "base/log.h"
#include "store/database_files.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// As a token's `revoked_ms`, it is refused like any other that is not 0.
constexpr int64_t kSuspended = -1;

}  // namespace

TokenLedger::TokenLedger(const Path& database)
    : file_(real_path(database).string() + ".keys/tokens") {}

bool TokenLedger::is_accessible() const {
  return access(file_.parent_path().c_str(), R_OK | W_OK | X_OK) == 0 || errno == ENOENT;
}

std::map<std::string, int64_t> TokenLedger::read() const {
  std::map<std::string, int64_t> states;
  if (!fs::exists(file_)) return states;
  for (const std::string& line : split(read_file(file_, SIZE_MAX), '\n')) {
    const std::vector<std::string> words = split_words(line);
    if (words.empty()) continue;
    if (words.size() != 2 || parse_integer(words[1]).value_or(-1) < 0) {
      fail("{} is damaged; remove it, and then check `hone token list`", file_.string());
    }
    states[words[0]] = parse_integer(words[1]).value_or(0);
  }
  return states;
}

void TokenLedger::reconcile(Store& store) const {
  const std::map<std::string, int64_t> before = read();
  std::map<std::string, int64_t> states = before;
  for (const Token& token : store.tokens.list()) {
    if (token.revoked_ms == kSuspended && !states.contains(token.digest)) {
      log_event("token_revoked",
                "token {name} revoked: it is from a backup, and {ledger} does not vouch for it; "
                "`hone token create` makes another",
                {{"name", token.name}, {"ledger", file_.string()}});
      states[token.digest] = unix_milliseconds();
    }
    int64_t& revoked_ms = states[token.digest];
    if (token.revoked_ms > 0) revoked_ms = token.revoked_ms;
    if (token.revoked_ms != revoked_ms) store.tokens.set_revoked(token.digest, revoked_ms);
  }
  if (states == before) return;
  std::string text;
  for (const auto& [digest, revoked_ms] : states)
    text += fmt::format("{} {}\n", digest, revoked_ms);
  if (fs::create_directory(file_.parent_path()))
    fs::permissions(file_.parent_path(), fs::perms::owner_all);
  write_secret_file(file_, text);
}

// A database that no server of this release has opened yet has no ledger that could vouch. One that
// is closed to this user is there, and will.
void TokenLedger::suspend_tokens(Store& backup) const {
  if (access(file_.c_str(), F_OK) != 0 && errno == ENOENT) return;
  for (const Token& token : backup.tokens.list()) {
    if (token.revoked_ms == 0) backup.tokens.set_revoked(token.digest, kSuspended);
  }
}

}  // namespace hone
