// What an admin does: tokens, striking out, pruning and backups.
#include "base/clock.h"
#include "schema/store/store.h"

namespace hone {

void Store::add_token(const Token& token) {
  if (db_.scalar("SELECT count(*) FROM tokens WHERE name = ?", {token.name}) > 0)
    reject("the name {} has been given to a token before; choose another", token.name);
  db_.execute(
      "INSERT INTO tokens (name, role, created_ms, revoked_ms, digest) VALUES (?, ?, ?, 0, ?)",
      {token.name, name(token.role), token.created_ms, token.digest});
}

void Store::revoke_token(const std::string& name) {
  if (db_.scalar("SELECT count(*) FROM tokens WHERE name = ?", {name}) == 0)
    fail(ErrorKind::not_found, "no token has that name; `hone token list` shows them");
  db_.execute("UPDATE tokens SET revoked_ms = ? WHERE name = ? AND revoked_ms = 0",
              {unix_milliseconds(), name});
}

void Store::set_revoked(const std::string& digest, int64_t revoked_ms) {
  db_.execute("UPDATE tokens SET revoked_ms = ? WHERE digest = ?", {revoked_ms, digest});
}

std::vector<Token> Store::tokens() const {
  sql::Rows rows =
      db_.query("SELECT name, role, created_ms, revoked_ms, digest FROM tokens ORDER BY rowid");
  std::vector<Token> tokens;
  while (rows.next()) {
    tokens.push_back({rows.text(), parse_enum<TokenRole>("role", rows.text()), rows.integer(),
                      rows.integer(), rows.text()});
  }
  return tokens;
}

Tally Store::strike(const Suspect& suspect) {
  if (suspect.worker.empty() == suspect.token.empty()) reject("name either a worker or a token");
  constexpr std::string_view kSuspects =
      "WITH suspects AS (SELECT id FROM witnesses WHERE (?1 != '' AND 1 IN "
      "(instr(worker || ':', ?1 || ':'), instr(builder || ':', ?1 || ':'))) "
      "OR (?2 != '' AND ?2 IN (token, builder_token))) ";
  constexpr std::string_view kTheirFinals =
      "(SELECT id FROM finals WHERE witness_id IN suspects "
      "UNION SELECT finals_id FROM placings WHERE witness_id IN suspects)";
  const auto run = [&](const std::string& statement) {
    sql::Rows rows = db_.query(std::string(kSuspects) + statement, {suspect.worker, suspect.token});
    return rows.next() ? rows.integer() : db_.scalar("SELECT changes()");
  };
  Tally struck;
  db_.transaction([&] {
    if (run("SELECT count(*) FROM suspects") == 0)
      fail(ErrorKind::not_found,
           "nothing was reported under that name; `hone trials --json` has them");
    struck.finalists =
        run(fmt::format("SELECT count(*) FROM finalists WHERE finals_id IN {}", kTheirFinals));
    run(fmt::format("DELETE FROM finals WHERE id IN {}", kTheirFinals));
    run("DELETE FROM probes WHERE witness_id IN suspects");
    struck.trials = run("DELETE FROM trials WHERE witness_id IN suspects");
  });
  return struck;
}

int64_t Store::prune(int64_t before_ms, int64_t most) {
  int64_t pruned = 0;
  db_.transaction([&] {
    db_.execute(
        "DELETE FROM trials WHERE id IN (SELECT id FROM trials WHERE created_ms < ? "
        "AND NOT (phase = 'final' AND status IN ('wrong_result', 'crash')) "
        "AND job_id NOT IN (SELECT id FROM jobs WHERE state = 'running') LIMIT ?)",
        {before_ms, most});
    pruned = db_.scalar("SELECT changes()");
    if (pruned == most) return;
    db_.execute(
        "DELETE FROM finals WHERE created_ms < ? AND id NOT IN (SELECT id FROM last_finals)",
        {before_ms});
    db_.execute("DELETE FROM programs WHERE id NOT IN (SELECT program_id FROM placings)");
  });
  return pruned;
}

void Store::back_up(const Path& path) const {
  db_.query("VACUUM INTO ?", {std::filesystem::absolute(path).string()}).next();
  flush_to_disk(path);
}

}  // namespace hone
