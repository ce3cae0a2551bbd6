#include "store/store.h"

#include "store/maintenance.h"
#include "store/migrate.h"
#include "store/server_lock.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using Mode = sql::Connection::Mode;

class StoreTest : public testing::Test {
 protected:
  Trial trial(int64_t job, const Outcome& outcome) const {
    return {0,
            job,
            problem_,
            Phase::search,
            {"gemm", {{"unroll", 2}, {"loop_order", "rows_outer"}}},
            "program",
            "yardstick",
            outcome,
            {"worker"},
            "g++",
            1234};
  }
  int64_t add_job(Store& store) const {
    return store.jobs.add(
        {.settings = {.seed = UINT64_MAX}, .items = {{problem_.workload, 3, problem_.target}}});
  }
  std::string bytes() const { return read_file(path_, SIZE_MAX); }

  ScratchFolder folder_;
  Path path_ = folder_.path() / "test.db";
  Problem problem_ = {parse_workload("gemm m=2 n=3 k=4"), made_up_target(), Cache::cold};
};

TEST_F(StoreTest, KeepsEveryTrialWholeAndAFailureHasNoTime) {
  Store writer = Store::open_for_writing(path_);
  const int64_t job = add_job(writer);
  writer.trials.add(trial(job, {Status::ok, "", 12.5, 0.25, 1e-6, 20}));
  writer.trials.add(trial(job, failure(Status::crash, "it's broken")));

  const Store reader = Store::open_for_reading(path_);
  const std::vector<Trial> trials = reader.trials.list({});
  ASSERT_EQ(trials.size(), 2);
  const Outcome& good = trials[0].outcome;
  EXPECT_EQ(std::tuple(good.time_us, good.spread, good.error, good.yardstick_us),
            std::tuple(12.5, 0.25, std::optional(1e-6), 20.0));
  EXPECT_TRUE(trials[0].problem == problem_);
  EXPECT_EQ(trials[0].candidate, trial(job, {}).candidate);
  EXPECT_EQ(trials[1].outcome.reason, "it's broken");
  EXPECT_EQ(sql::Connection(path_, Mode::read).scalar("SELECT count(time_us) FROM trials"), 1);
  EXPECT_EQ(reader.jobs.at(job).items[0].trials, 2);
  EXPECT_EQ(reader.jobs.at(job).settings.seed, UINT64_MAX);
  EXPECT_EQ(reader.trials.list({.after_id = trials[0].id}).size(), 1);
  EXPECT_TRUE(reader.trials.list({.cache = Cache::warm}).empty());
  EXPECT_THAT(error_of([&] { reader.jobs.at(job + 1); }, ErrorKind::not_found),
              HasSubstr("no job 2"));
}

TEST_F(StoreTest, FinalsAreStoredWholeOrNotAtAll) {
  Store store = Store::open_for_writing(path_);
  const int64_t job = add_job(store);
  const Program program{.code = {"a.cc", {{"a.cc", ""}}}, .workload = problem_.workload};
  store.finals.add(problem_, {trial(job, {})}, {{{"gemm"}, program, 5}});
  const Finalist twin = {{"gemm"}, program, 4};
  error_of([&] { store.finals.add(problem_, {trial(job, {})}, {twin, twin}); }, ErrorKind::failed);
  ASSERT_EQ(store.finals.finalists(problem_).size(), 1);
  EXPECT_EQ(store.finals.finalists(problem_)[0].time_us, 5);
  EXPECT_TRUE(store.finals.finalists(problem_)[0].program == program);
  EXPECT_EQ(store.trials.list({}).size(), 1);
}

TEST_F(StoreTest, StrikingOutAWorkerOrItsBuilderBringsBackTheEarlierBest) {
  Store store = Store::open_for_writing(path_);
  const int64_t job = add_job(store);
  const auto add_finals = [&](const Provenance& provenance, double time_us) {
    Trial timed = trial(job, {.time_us = time_us, .error = 0});
    timed.provenance = provenance;
    const Program program{.code = {"a.cc", {{"a.cc", provenance.worker}}},
                          .workload = problem_.workload};
    store.finals.add(problem_, {timed},
                     {{.candidate = {"gemm"},
                       .program = program,
                       .time_us = time_us,
                       .provenance = provenance}});
  };
  add_finals({"node10:5", "good"}, 9);
  add_finals({"board:6", "good", "node2:7", "shared"}, 8);
  add_finals({"node1:8", "good"}, 1);
  EXPECT_EQ(hone::strike(store, {.worker = "node1"}).trials, 1);
  EXPECT_EQ(store.finals.finalists(problem_).at(0).time_us, 8);
  EXPECT_EQ(hone::strike(store, {.token = "shared"}).finalists, 1);
  EXPECT_EQ(store.finals.finalists(problem_).at(0).time_us, 9);
  EXPECT_THAT(error_of([&] { hone::strike(store, {.worker = "node"}); }, ErrorKind::not_found),
              HasSubstr("nothing was reported"));
  Tally read;
  EXPECT_THAT(faults_of(store, read), ElementsAre());
  EXPECT_EQ(read.trials, 1);
}

TEST_F(StoreTest, AWaitingJobFromBeforeNamesIsNamedAfterItsWorkloads) {
  {
    sql::Connection old(path_, Mode::write);
    migrate(old, path_, {migrations().begin(), migrations().begin() + 4});
    old.execute(
        "INSERT INTO jobs VALUES (1, 'running', '', 'warm', NULL, '', 'auto', 0, 0, 0, 1, 0, 1, 0, "
        "'', '', 0, 0, 0, ?, '[]')",
        {"gemm m=1 n=2 k=3 count=4\ngemm m=5 n=6 k=7 count=1\n"});
  }
  EXPECT_EQ(Store::open_for_reading(path_).jobs.at(1).name, "gemm m=1 n=2 k=3 and 1 more");
}

TEST_F(StoreTest, PruningKeepsBestsDisproofsAndRunningJobs) {
  Store store = Store::open_for_writing(path_);
  const int64_t running = add_job(store);
  const int64_t ended =
      store.jobs.add({.items = {{problem_.workload, 1, problem_.target}}, .state = JobState::done});
  Trial disproof = trial(ended, failure(Status::wrong_result, "now and then"));
  disproof.phase = Phase::final;
  for (const char* source : {"old", "new"}) {
    const Program program{.code = {"a.cc", {{"a.cc", source}}}, .workload = problem_.workload};
    store.finals.add(problem_, {trial(ended, {}), trial(ended, {})}, {{{"gemm"}, program, 5}});
  }
  store.trials.add(disproof);
  store.trials.add(trial(running, {}));
  EXPECT_EQ(hone::prune(store, 1234, 100), 0);
  EXPECT_EQ(hone::prune(store, INT64_MAX, 3), 3);
  EXPECT_EQ(hone::prune(store, INT64_MAX, 3), 1);
  Tally read;
  EXPECT_THAT(faults_of(store, read), ElementsAre());
  EXPECT_EQ(read.trials, 2);
  EXPECT_EQ(store.finals.finalists(problem_).at(0).program.code.files.texts().at("a.cc"), "new");
  EXPECT_EQ(sql::Connection(path_, Mode::read).scalar("SELECT count(*) FROM programs"), 1);
}

TEST_F(StoreTest, ANewerDatabaseIsRefusedUntouched) {
  Store::open_for_writing(path_);
  sql::Connection(path_, Mode::write).script("PRAGMA user_version = 999");
  const std::string before = bytes();
  EXPECT_THAT(error_of([&] { Store::open_for_writing(path_); }, ErrorKind::failed),
              HasSubstr("newer release"));
  EXPECT_THAT(error_of([&] { Store::open_for_reading(path_); }, ErrorKind::failed),
              HasSubstr("format 999"));
  EXPECT_TRUE(bytes() == before);
}

TEST_F(StoreTest, OtherProgramsFilesAreRefusedUntouched) {
  sql::Connection(path_, Mode::write).script("CREATE TABLE recipes (name)");
  const std::string before = bytes();
  EXPECT_THAT(error_of([&] { Store::open_for_writing(path_); }), HasSubstr("not one of Hone's"));
  EXPECT_TRUE(bytes() == before);
  write_file(path_, "gemm m=1 n=1 k=1\n");
  EXPECT_THAT(error_of([&] { Store::open_for_writing(path_); }), HasSubstr("not a database"));
  EXPECT_EQ(bytes(), "gemm m=1 n=1 k=1\n");
}

TEST_F(StoreTest, ReadingAMissingFileMakesNone) {
  EXPECT_TRUE(Store::open_for_reading(path_).jobs.list(0, 10).empty());
  EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(StoreTest, ASettledFileIsCompleteByItself) {
  Store store = Store::open_for_writing(path_);
  store.trials.add(trial(add_job(store), {}));
  store.settle();
  write_file(folder_.path() / "copy.db", bytes());
  EXPECT_EQ(Store::open_for_reading(folder_.path() / "copy.db").trials.list({}).size(), 1);
}

TEST_F(StoreTest, MigrationsApplyInOrderAndAFailedOneLeavesNoTrace) {
  sql::Connection db(path_, Mode::write);
  std::vector<std::string> scripts = {"CREATE TABLE t (a); INSERT INTO t VALUES (7);"};
  migrate(db, path_, scripts);
  scripts.emplace_back("ALTER TABLE t ADD b DEFAULT 8;");
  scripts.emplace_back("DELETE FROM t; NONSENSE;");
  error_of([&] { migrate(db, path_, scripts); }, ErrorKind::failed);
  EXPECT_EQ(checked_format(db, path_, 3), 2);
  EXPECT_EQ(db.scalar("SELECT a + b FROM t"), 15);
}

TEST_F(StoreTest, OneServerHoldsTheLockUnderEveryNameOfTheFile) {
  const Path link = folder_.path() / "link.db";
  std::filesystem::create_symlink("test.db", link);
  {
    ServerLock lock(path_);
    EXPECT_EQ(ServerLock::holder(link), "");
    lock.announce("unix:/somewhere");
    EXPECT_EQ(ServerLock::holder(link), "unix:/somewhere");
    EXPECT_THAT(error_of([&] { ServerLock second(link); }, ErrorKind::unavailable),
                HasSubstr("another server"));
  }
  EXPECT_EQ(ServerLock::holder(path_), std::nullopt);
}

}  // namespace
}  // namespace hone::test
