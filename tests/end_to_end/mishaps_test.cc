// Local tuning on a machine that is damaged, full, busy or shared.
#include <csignal>

#include "kernels/runtime/device_lock.h"
#include "store/database_files.h"
#include "store/store.h"
#include "tests/support/arrays.h"
#include "tests/support/programs.h"

namespace hone::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMishapGemm = "gemm m=1 n=2 k=3";

class Mishaps : public ProgramTest {
 protected:
  Json trials() const { return hone({"trials", "--json"}).json().at("trials"); }
  Json best() const { return hone({"best", kMishapGemm, "--json"}).json(); }

  ScopedVariable cache_{"HONE_CACHE_DIR", path("cache")};
};

TEST_F(Mishaps, ATruncatedCacheCostsNoKernel) {
  const auto truncate_cache = [&] {
    for (const Path& file : entries_of(path("cache/kernels"))) {
      if (file.extension() == ".bin") fs::resize_file(file, 5000);
    }
  };
  ASSERT_EQ(hone({"tune", kMishapGemm, "--trials", "2"}).status, 0);
  write_file(path("x.npy"), npy_file({1, 3}, {1, 2, 3}));
  write_file(path("w.npy"), npy_file({3, 2}, {1, 10, 1, 100, 1, 0}));
  truncate_cache();
  const Result ran =
      hone({"run", kMishapGemm, "--input", "x.npy", "--weights", "w.npy", "--output", "y.npy"});
  ASSERT_EQ(ran.status, 0) << ran.err;
  EXPECT_EQ(read_file(path("y.npy"), SIZE_MAX), npy_file({1, 2}, {6, 210}));
  truncate_cache();
  EXPECT_EQ(hone({"tune", kMishapGemm, "--trials", "1"}).status, 0);
  for (const Json& trial : trials()) EXPECT_EQ(trial["status"], "ok") << trial;
}

// A compiler that says so stands in for the full disk.
TEST_F(Mishaps, AFullDiskKeepsTheBestAndFailsTheJob) {
  ASSERT_EQ(hone({"tune", kMishapGemm, "--trials", "2"}).status, 0);
  const Json before = best();
  write_file(path("cc"),
             "#!/bin/sh\ncase $1 in --version) echo cc; exit;; esac\n"
             "echo 'ld: final link failed: No space left on device'; exit 1\n");
  fs::permissions(path("cc"), fs::perms::owner_all);
  const ScopedVariable compiler("HONE_CXX", path("cc"));
  const Result result = hone({"tune", kMishapGemm, "--trials", "2"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("No space left on device"));
  EXPECT_THAT(result.err, HasSubstr("no best was dropped"));
  EXPECT_EQ(best(), before);
}

TEST_F(Mishaps, AJobThatWaitsForTheCoresNamesTheirHolder) {
  std::optional<DeviceLock> cores(std::in_place);
  ASSERT_TRUE(cores->acquire(DeviceLock::Use::building, [] { return true; }));
  const auto tune = start({"hone", "tune", kMishapGemm, "--time", "1h", "--trials", "1", "--json"});
  EXPECT_TRUE(eventually([&] {
    return tune->err().find("waiting for the cores, which process") != std::string::npos;
  })) << tune->err();
  cores.reset();
  EXPECT_EQ(tune->finish().json()["results"][0]["match"], "exact");
}

TEST_F(Mishaps, AKilledWorkerIsStartedAgain) {
  const auto tune = start({"hone", "tune", "gemm m=24 n=48 k=40", "--trials", "12", "--json"});
  ASSERT_TRUE(eventually([&] { return !trials().empty(); }));
  int killed = 0;
  for (const auto& [id, command] : processes()) {
    if (command.find("hone-worker --server") != std::string::npos && kill(id, SIGKILL) == 0)
      ++killed;
  }
  EXPECT_GE(killed, 1);
  EXPECT_EQ(tune->finish().json()["trials"], 12);
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
}

// The variable stands in for a network file system.
TEST_F(Mishaps, ADatabaseWorksWithoutSharedMemory) {
  EXPECT_TRUE(is_network_file_system(0x6969));
  EXPECT_FALSE(is_network_file_system(0xef53));
  Store::open_for_writing(path("hone.db"));
  const ScopedVariable journal("HONE_JOURNAL", "rollback");
  const auto tune = start({"hone", "tune", kMishapGemm, "--trials", "4", "--json"});
  EXPECT_TRUE(eventually([&] { return !trials().empty(); }));
  EXPECT_FALSE(fs::exists(path("hone.db-shm")) || fs::exists(path("hone.db-wal")));
  EXPECT_EQ(tune->finish().json()["results"][0]["match"], "exact");

  // A copy taken in the middle of a commit is what a crash would leave.
  const Json before = trials();
  sql::Connection writer(path("hone.db"), sql::Connection::Mode::write);
  writer.script(
      "PRAGMA cache_size = 1; BEGIN; DELETE FROM trials; "
      "CREATE TABLE filler AS SELECT zeroblob(1000000)");
  for (const std::string suffix : {"", "-journal"})
    fs::copy_file(path("hone.db" + suffix), path("crashed.db" + suffix));
  EXPECT_EQ(hone({"trials", "--db", "crashed.db", "--json"}).json()["trials"], before);
}

}  // namespace
}  // namespace hone::test
