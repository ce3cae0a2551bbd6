// hone-bench-lookup: times libhone on the snapshot of a large database. docs/libhone.md has the
// method.
#include <hone/hone.h>

#include <algorithm>
#include <random>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "bench/big_database.h"
#include "schema/workload_text.h"

namespace hone::bench {
namespace {

constexpr int kOpenings = 50;
constexpr int kLookups = 2000;  // After each.

void report(const char* what, std::vector<double> seconds) {
  std::ranges::sort(seconds);
  fmt::print("{}: median {:.1f} us, p99 {:.1f} us, of {}\n", what,
             1e6 * seconds[seconds.size() / 2], 1e6 * seconds[seconds.size() * 99 / 100],
             seconds.size());
}

void run() {
  const ScratchFolder folder;
  const Path database = folder.path() / "big.db";
  const Path file = folder.path() / "big.snapshot";
  std::vector<std::string> texts;
  for (const Workload& each : write_big_database(database)) texts.push_back(to_text(each));
  fmt::print("the database has {} MB; {}", std::filesystem::file_size(database) / 1'000'000,
             run_command({{own_program("hone"), "db", "snapshot", "--db", database, "--out", file}})
                 ->output);

  std::mt19937 random;
  std::vector<double> openings;
  std::vector<double> lookups;
  for (int opening = 0; opening < kOpenings; ++opening) {
    double start = steady_seconds();
    hone_snapshot* snapshot = nullptr;
    if (hone_open(file.c_str(), &snapshot) != HONE_OK) fail("{}", hone_last_error());
    for (int lookup = 0; lookup <= kLookups; ++lookup) {
      const hone_best* best = nullptr;
      if (hone_lookup(snapshot, texts[random() % texts.size()].c_str(), "require=exact", &best))
        fail("{}", hone_last_error());
      hone_best_free(best);
      const double now = steady_seconds();
      (lookup == 0 ? openings : lookups).push_back(now - start);
      start = now;
    }
    hone_close(snapshot);
  }
  report("opening, with the first lookup", openings);
  report("an exact lookup", lookups);
}

}  // namespace
}  // namespace hone::bench

int main() try {
  hone::bench::run();
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-bench-lookup", error);
}
