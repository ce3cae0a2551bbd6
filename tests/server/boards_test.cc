// Workers that need another to compile for them, or that have little memory.
#include "schema/ops/gemm.h"
#include "tests/support/coordinator.h"

namespace hone::test {
namespace {

class BoardsTest : public CoordinatorTest {
 protected:
  BoardsTest() {
    WorkerInfo& board = special_["a"] = worker("a");
    board.architecture = Architecture::aarch64;
    board.compiling = Compiling::elsewhere;
    for (const char* id : {"x", "y"})
      special_[id] = {.id = id,
                      .name = id,
                      .program_versions = {kProgramVersion},
                      .builds_for = {Architecture::aarch64}};
    ask("a");
  }

  void build(const std::string& id, const Lease& lease) {
    SyncRequest request{worker(id), lease.id};
    for (const Program* program : lease.programs())
      request.binaries[program->id()] = {"code", "cross " + id};
    coordinator_->sync(request);
  }
  void leave(const std::string& id) { coordinator_->sync({.worker = worker(id), .leaving = true}); }
};

TEST_F(BoardsTest, EveryLeaseIsBuiltOnceBeforeTheBoardGetsIt) {
  EXPECT_THAT(error_of([&] { submit({}); }, ErrorKind::failed),
              HasSubstr("no worker builds for aarch64"));
  ask("x");
  ask("y");
  const int64_t job = submit({.trials = 9});
  for (int step = 0; step < 100 && coordinator_->jobs().is_running(job); ++step) {
    EXPECT_FALSE(ask("a"));
    const Lease errand = ask("x").value();
    EXPECT_TRUE(errand.build_only);
    EXPECT_FALSE(ask("y"));
    EXPECT_FALSE(ask("a"));
    build("x", errand);
    const Lease lease = ask("a").value();
    for (const Program* program : lease.programs())
      EXPECT_EQ(lease.binaries.at(program->id()).bytes, "code");
    carry_out("a", lease);
  }
  EXPECT_EQ(status(job).record.state, JobState::done);
  EXPECT_EQ(distinct(), 9);
  for (const Trial& trial : store_.trials.list({})) EXPECT_EQ(trial.toolchain, "cross x");
}

TEST_F(BoardsTest, ALostBuildersWorkGoesToAnotherAndACancelledJobRecallsIt) {
  ask("x");
  const int64_t job = submit({.trials = 9});
  ask("a");
  const uint64_t lease = ask("x").value().id;
  ask("y");
  leave("x");
  EXPECT_EQ(ask("y").value().id, lease);
  EXPECT_TRUE(coordinator_->sync({worker("y"), lease}).keep_lease);
  coordinator_->jobs().cancel(job);
  EXPECT_FALSE(ask("a"));
  EXPECT_FALSE(coordinator_->sync({worker("y"), lease}).keep_lease);
}

TEST_F(BoardsTest, WhenTheLastBuilderLeavesABoardWaitsOrCompilesForItself) {
  ask("x");
  const int64_t job = submit({.trials = 3});
  ask("a");
  leave("x");
  EXPECT_FALSE(ask("a"));
  EXPECT_THAT(status(job).record.message, HasSubstr("a cannot help: it does not compile"));
  special_["a"].compiling = Compiling::rather_elsewhere;
  EXPECT_EQ(finish(job).record.state, JobState::done);
  EXPECT_EQ(searched().size(), 3);
  EXPECT_EQ(store_.trials.list({}).at(0).toolchain, "cc");
}

TEST_F(BoardsTest, AWorkloadGoesOnlyToABoardThatCanHoldIt) {
  special_["a"] = worker("b");
  special_["a"].id = "a";
  special_["a"].memory_bytes = 1 << 20;
  ask("a");
  const JobRequest request{{{{Gemm{.m = 1000, .n = 1000}}}, {{Gemm{}}}}, {{}}, {.trials = 2}};
  const JobRecord alone = finish(coordinator_->jobs().submit(request)).record;
  EXPECT_THAT(alone.items[0].failure, HasSubstr("takes 15 MiB of memory, but no worker of"));
  EXPECT_EQ(alone.items[1].trials, 2);

  ask("b");
  const int64_t job = coordinator_->jobs().submit(request);
  const Lease large = ask("b").value();
  EXPECT_EQ(ask("a").value().entries[0].program.workload.macs(), 1);
  EXPECT_FALSE(ask("a").value().entries.empty());
  carry_out("b", large);
  EXPECT_EQ(finish(job, "b").record.items[0].failure, "");
}

TEST_F(BoardsTest, ConditionsAreStoredAndAThrottledTrialIsTakenAgainByTheNextJob) {
  special_.erase("a");
  ask("a");
  const Conditions hot = {1200, 85.5, "performance", true};
  measure_ = [&](const Program& program, Phase) {
    Outcome outcome = ToyFamily::outcome(program);
    outcome.conditions = hot;
    return outcome;
  };
  finish(submit({.trials = 1}));
  finish(submit({.trials = 1}));
  EXPECT_EQ(store_.trials.list({}).at(0).outcome.conditions, hot);
  EXPECT_EQ(searched().size(), 2);
  EXPECT_EQ(distinct(), 1);
}

}  // namespace
}  // namespace hone::test
