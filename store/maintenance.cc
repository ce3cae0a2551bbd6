#include "store/maintenance.h"

namespace hone {

Tally strike(Store& store, const Suspect& suspect) {
  if (suspect.worker.empty() == suspect.token.empty()) reject("name either a worker or a token");
  constexpr std::string_view kSuspects =
      "WITH suspects AS (SELECT id FROM witnesses WHERE (?1 != '' AND 1 IN "
      "(instr(worker || ':', ?1 || ':'), instr(builder || ':', ?1 || ':'))) "
      "OR (?2 != '' AND ?2 IN (token, builder_token))) ";
  constexpr std::string_view kTheirFinals =
      "(SELECT id FROM finals WHERE witness_id IN suspects "
      "UNION SELECT finals_id FROM placings WHERE witness_id IN suspects)";
  const auto run = [&](const std::string& statement) {
    sql::Rows rows = store.connection().query(std::string(kSuspects) + statement,
                                              {suspect.worker, suspect.token});
    return rows.next() ? rows.integer() : store.connection().scalar("SELECT changes()");
  };
  Tally struck;
  store.connection().transaction([&] {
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

int64_t prune(Store& store, int64_t before_ms, int64_t most) {
  int64_t pruned = 0;
  store.connection().transaction([&] {
    store.connection().execute(
        "DELETE FROM trials WHERE id IN (SELECT id FROM trials WHERE created_ms < ? "
        "AND NOT (phase = 'final' AND status IN ('wrong_result', 'crash')) "
        "AND job_id NOT IN (SELECT id FROM jobs WHERE state = 'running') LIMIT ?)",
        {before_ms, most});
    pruned = store.connection().scalar("SELECT changes()");
    if (pruned == most) return;
    store.connection().execute(
        "DELETE FROM finals WHERE created_ms < ? AND id NOT IN (SELECT id FROM last_finals)",
        {before_ms});
    store.connection().execute(
        "DELETE FROM programs WHERE id NOT IN (SELECT program_id FROM placings)");
  });
  return pruned;
}

void back_up(const Store& store, const Path& path) {
  store.connection().query("VACUUM INTO ?", {std::filesystem::absolute(path).string()}).next();
  flush_to_disk(path);
}

void copy_for_merging(const Store& store, const Path& path) {
  back_up(store, path);
  sql::Connection(std::filesystem::absolute(path), sql::Connection::Mode::write)
      .script("PRAGMA secure_delete = ON; DELETE FROM tokens;");
}

}  // namespace hone
