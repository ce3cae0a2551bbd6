#include "client/commands/commands.h"
#include "client/output/destination.h"
#include "client/output/output.h"
#include "kernels/space/catalog.h"
#include "kernels/space/number_rules.h"
#include "store/maintenance.h"
#include "store/server_lock.h"
#include "store/store.h"
#include "store/token_ledger.h"

namespace hone {
namespace {

void require_file(const Options& options) {
  if (!options.server.empty())
    reject("this command works on a file, and not through a server; give --db");
}

Store open_existing(const Path& path) {
  if (!std::filesystem::exists(path)) reject("{} does not exist", path.string());
  return Store::open_for_reading(path);
}

Json tally_json(const Tally& tally) {
  return {{"jobs", tally.jobs}, {"trials", tally.trials}, {"finalists", tally.finalists}};
}

std::string tally_text(const Tally& tally) {
  return fmt::format("{} jobs, {} trials and {} finalists", tally.jobs, tally.trials,
                     tally.finalists);
}

void suspend_tokens(const Path& database, const Path& backup) {
  Store store = Store::open_for_writing(backup);
  TokenLedger(database).suspend_tokens(store);
  store.settle();
}

// This release's own code for the finalist, if that is the code that was measured. Code from before
// the rules for numbers needs no trust, since it is never run.
std::optional<Program> regenerated(const Problem& problem, const Finalist& finalist) try {
  const Catalog catalog(problem.workload, problem.target, finalist.candidate.family);
  if (!catalog.contains(finalist.candidate)) return std::nullopt;
  if (predates_rules(finalist.program) && finalist.program.workload == problem.workload)
    return finalist.program;
  Program program = catalog.generate(finalist.candidate);
  return program == finalist.program ? std::optional(std::move(program)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // This release does not know the target.
}

}  // namespace

int check_command(const Options& options) {
  require_file(options);
  Tally read;
  const std::vector<std::string> faults = faults_of(open_existing(options.database), read);
  Json json = tally_json(read);
  json["faults"] = faults;
  print(
      options.json ? json_text(json)
      : faults.empty()
          ? fmt::format("{} is sound: {}\n", options.database.string(), tally_text(read))
          : fmt::format("{} is damaged:\n  {}\n", options.database.string(), join(faults, "\n  ")));
  return faults.empty() ? 0 : 1;
}

int backup_command(const Options& options) {
  require_file(options);
  if (std::filesystem::exists(std::filesystem::symlink_status(options.out)))
    reject("{} exists already; a backup replaces nothing", options.out.string());
  check_output(options.out, Output::backup, options);
  const Store store = open_existing(options.database);
  // Only a complete and sound copy gets the name.
  const Path folder = std::filesystem::absolute(options.out).parent_path();
  std::filesystem::create_directories(folder);
  const ScratchFolder scratch(folder);
  const Path copy = scratch.path() / options.out.filename();
  hone::back_up(store, copy);
  Tally read;
  const std::vector<std::string> faults = faults_of(Store::open_for_reading(copy), read);
  if (!faults.empty())
    fail("{} is damaged, so no backup was made: {}", options.database.string(), faults[0]);
  suspend_tokens(options.database, copy);
  std::filesystem::rename(copy, options.out);
  flush_to_disk(folder);
  print(options.json ? json_text(tally_json(read))
                     : fmt::format("{} has {}\n", options.out.string(), tally_text(read)));
  return 0;
}

int merge_command(const Options& options) {
  require_file(options);
  std::vector<Store> sources;
  for (const std::string& path : options.inputs) {
    Tally read;
    const std::vector<std::string> faults =
        faults_of(sources.emplace_back(open_existing(path)), read);
    if (!faults.empty()) reject("{} is damaged, so nothing was merged: {}", path, faults[0]);
    std::error_code ignored;
    if (std::filesystem::equivalent(path, options.database, ignored))
      reject("{} is the database that --db names", path);
  }
  Store::check_usable(options.database);
  if (ServerLock::holder(options.database))
    fail("a server is writing {}; merge when it has stopped", options.database.string());
  const ServerLock lock(options.database);
  Store store = Store::open_for_writing(options.database);

  Json json = {{"merged", Json::array()}};
  for (size_t i = 0; i < sources.size(); ++i) {
    int64_t left_out = 0;
    const Tally added =
        hone::merge(store, sources[i], [&](const Problem& problem, const Finalist& finalist) {
          std::optional<Program> program =
              options.trust_code ? finalist.program : regenerated(problem, finalist);
          left_out += program ? 0 : 1;
          return program;
        });
    Json& entry =
        json["merged"].emplace_back(Json{{"database", options.inputs[i]}, {"left_out", left_out}});
    entry.update(tally_json(added));
    if (!options.json) print(fmt::format("{} added {}\n", options.inputs[i], tally_text(added)));
    if (left_out > 0) {
      remark(
          fmt::format("left out {} finalists of {}, whose code this release does not generate; "
                      "--trust-code takes them",
                      left_out, options.inputs[i]));
    }
  }
  store.settle();
  if (options.json) print_json(json);
  return 0;
}

}  // namespace hone
