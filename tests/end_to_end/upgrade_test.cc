// Databases and snapshots as the first release wrote them: format 1, with code from before the
// rules for numbers.
#include <cmath>

#include "kernels/cpu/host.h"
#include "kernels/space/number_rules.h"
#include "store/snapshot.h"
#include "store/store.h"
#include "tests/support/arrays.h"
#include "tests/support/deployment.h"

namespace hone::test {
namespace {

using Mode = sql::Connection::Mode;

constexpr const char* kStoredConv = "conv c=32 k=32 in=28x28 filter=3x3 pad=1";

class Upgrade : public ProgramTest {
 protected:
  // The old code does not compile, so whatever passes has not run it.
  Upgrade() {
    store_best(path("hone.db"), problem_, 1, 1, [](Finalist& best) {
      best.spread = 2.3;
      best.default_time_us = 100 * best.time_us;
      best.program.code.constants.erase(kKeepsRules);
      best.program.code.files.edit().at(best.program.code.main_file) += "#error unguarded\n";
    });
    write_snapshot(Store::open_for_reading(path("hone.db")).finals, {}, path("old.snapshot"));
    sql::Connection(path("old.snapshot"), Mode::write)
        .script("ALTER TABLE finalists DROP COLUMN doubt");
    sql::Connection(path("hone.db"), Mode::write)
        .script(
            "ALTER TABLE trials DROP COLUMN contended; ALTER TABLE placings DROP COLUMN doubt; "
            "ALTER TABLE placings DROP COLUMN vendor_tf32_time_us; "
            "ALTER TABLE jobs DROP COLUMN name; ALTER TABLE jobs DROP COLUMN brings_kernels; "
            "DROP INDEX job_items_by_workload; "
            "DROP TABLE plans; PRAGMA user_version = 1; PRAGMA journal_mode = DELETE;");
  }

  int64_t format() const {
    return sql::Connection(path("hone.db"), Mode::read).scalar("PRAGMA user_version");
  }

  Problem problem_{parse_workload(kStoredConv), cpu::host_targets()[0]};
};

TEST_F(Upgrade, QueriesReadAnOldDatabaseWholeAndLeaveItAsItIs) {
  const std::string before = read_file(path("hone.db"), SIZE_MAX);
  const Json best = hone({"best", kStoredConv, "--json"}).json();
  EXPECT_EQ(best["match"], "exact");
  EXPECT_EQ(best["config"]["unroll"], 1);
  EXPECT_EQ(best["stale"], true);
  EXPECT_EQ(best["doubt"], "contended");
  EXPECT_EQ(best["default_time_us"], nullptr);
  const Json check = hone({"db", "check", "--json"}).json();
  EXPECT_EQ(std::tuple(check["jobs"], check["trials"], check["finalists"]), std::tuple(1, 1, 1));
  EXPECT_EQ(
      hone({"db", "merge", "hone.db", "--db", "new.db", "--json"}).json()["merged"][0]["finalists"],
      1);
  EXPECT_TRUE(read_file(path("hone.db"), SIZE_MAX) == before);
}

TEST_F(Upgrade, AnOldBestRunsAsGuardedCodeOfItsConfig) {
  Values image(size_t{28} * 28 * 32, 1);
  image[size_t{14 * 28 + 14} * 32] = NAN;
  write_file(path("x.npy"), npy_file({1, 28, 28, 32}, image));
  write_file(path("w.npy"), npy_file({32, 32, 3, 3}, Values(size_t{32} * 32 * 9, 1)));
  const Json run = hone({"run", kStoredConv, "--input", "x.npy", "--weights", "w.npy", "--output",
                         "y.npy", "--json"})
                       .json();
  EXPECT_EQ(run["match"], "exact");
  EXPECT_EQ(run["family"], "winograd");
  const Tensor output = tensor_of(problem_.workload, Role::output);
  const std::string file = read_file(path("y.npy"), SIZE_MAX);
  const Values values = decode(output, std::as_bytes(std::span(file)).last(output.bytes()));
  EXPECT_EQ(std::ranges::count_if(values, [](double value) { return std::isnan(value); }), 9 * 32);
}

TEST_F(Upgrade, TuningUpgradesTheFileAndRenewsTheBest) {
  EXPECT_EQ(format(), 1);
  const Json result = hone({"tune", "--stale", "--trials", "1", "--json"}).json()["results"].at(0);
  EXPECT_EQ(result["match"], "exact");
  EXPECT_EQ(result["stale"], false);
  EXPECT_EQ(format(), 6);
  EXPECT_EQ(hone({"jobs", "--json"}).json()["jobs"].size(), 2);
}

TEST_F(Upgrade, AnOldSnapshotServesGuardedCodeOfItsConfig) {
  const auto snapshot = open_snapshot(path("old.snapshot").c_str());
  const auto kernel = load_from(snapshot, kStoredConv, "require=exact");
  ASSERT_NE(kernel, nullptr) << hone_last_error();
  EXPECT_THAT(hone_kernel_best(kernel.get())->config, HasSubstr("unroll=1"));
}

}  // namespace
}  // namespace hone::test
