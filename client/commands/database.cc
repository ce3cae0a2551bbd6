#include "client/commands/commands.h"
#include "client/output/destination.h"
#include "client/output/output.h"
#include "client/output/tally.h"
#include "store/maintenance.h"
#include "store/store.h"
#include "store/token_ledger.h"

namespace hone {
namespace {

void require_file(const Options& options) {
  if (!options.server.empty())
    reject("this command works on a file, and not through a server; give --db");
}

void suspend_tokens(const Path& database, const Path& backup) {
  Store store = Store::open_for_writing(backup);
  TokenLedger(database).suspend_tokens(store);
  store.settle();
}

}  // namespace

int check_command(const Options& options) {
  require_file(options);
  Tally read;
  const std::vector<std::string> faults = faults_of_file(options.database, read);
  Json json = tally_json(read);
  json["faults"] = faults;
  print(options.json ? json_text(json)
        : faults.empty()
            ? fmt::format("{} is sound: {}\n", options.database.string(), tally_text(read))
            : fmt::format("{} is damaged, and a backup can replace it:\n  {}\n",
                          options.database.string(), join(faults, "\n  ")));
  return faults.empty() ? 0 : 1;
}

int backup_command(const Options& options) {
  require_file(options);
  if (std::filesystem::exists(std::filesystem::symlink_status(options.out)))
    reject("{} exists already; a backup replaces nothing", options.out.string());
  check_output(options.out, Output::backup, options);
  if (!std::filesystem::exists(options.database))
    reject("{} does not exist", options.database.string());
  const Store store = Store::open_for_reading(options.database);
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

}  // namespace hone
