#include "tests/support/coordinator.h"

#include "schema/ops/gemm.h"

namespace hone::test {
namespace {

TEST_F(CoordinatorTest, AnExhaustiveJobPromotesTheOptimum) {
  const JobStatus end = finish(submit({.strategy = Strategy::exhaustive}));
  EXPECT_EQ(end.record.state, JobState::done);
  EXPECT_EQ(end.record.trials(), 100);
  EXPECT_EQ(to_text(end.results.at(0).kernel.candidate.config), "x=7 y=4");
  EXPECT_EQ(end.results[0].kernel.default_time_us, 190);
}

TEST_F(CoordinatorTest, ALuckySearchTimeDoesNotWinTheFinals) {
  measure_ = [](const Program& program, Phase phase) {
    Outcome outcome = ToyFamily::outcome(program);
    if (phase == Phase::search && outcome.time_us == 220) outcome.time_us = 1;
    return outcome;
  };
  EXPECT_EQ(finish(submit({.strategy = Strategy::exhaustive})).results.at(0).kernel.time_us, 100);
}

TEST_F(CoordinatorTest, TuningAgainContinuesFromStoredTrials) {
  EXPECT_EQ(finish(submit({.trials = 13})).record.trials(), 13);
  restart();
  EXPECT_EQ(finish(submit({.trials = 20})).record.trials(), 20);
  EXPECT_EQ(distinct(), 33);
  EXPECT_EQ(finish(submit({.trials = 500})).record.trials(), 67);
  const JobStatus nothing_left = finish(submit({.trials = 500}));
  EXPECT_EQ(nothing_left.record.trials(), 0);
  EXPECT_EQ(nothing_left.results.at(0).match, Match::exact);
}

TEST_F(CoordinatorTest, AChangedFamilyMakesTheBestStaleAndTheNextTuningStartsFromIt) {
  const int64_t first = submit({.strategy = Strategy::exhaustive});
  finish(first);
  family_.source = "// The second release.";
  EXPECT_TRUE(status(first).results.at(0).stale);
  const Answer renewed = finish(submit({.trials = 2})).results.at(0);
  EXPECT_EQ(searched().back(), "x=7 y=4");
  EXPECT_FALSE(renewed.stale);
  EXPECT_EQ(renewed.kernel.time_us, 100);
}

TEST_F(CoordinatorTest, ATimeLimitCoversEveryWorkloadWithItsFinals) {
  const JobStatus end = finish(submit({.seconds = 30}, 4));
  EXPECT_THAT(now_, testing::AllOf(testing::Gt(27), testing::Lt(31)));
  for (const Answer& answer : end.results) EXPECT_EQ(answer.match, Match::exact);
  EXPECT_GT(end.record.items[3].trials, end.record.items[0].trials);  // It has more work.
}

TEST_F(CoordinatorTest, SlowTrialsLeaveRoomForSlowFinals) {
  entry_seconds_ = 4;
  EXPECT_EQ(finish(submit({.seconds = 60})).results.at(0).match, Match::exact);
  EXPECT_LT(now_, 61.5);
  EXPECT_GT(finish(submit({.seconds = 60})).record.trials(), 1);
}

TEST_F(CoordinatorTest, AJobThatRunsOutOfTimeWithNothingTunedFails) {
  const int64_t job = submit({.seconds = 1});
  ASSERT_TRUE(ask("a"));
  pass(10);
  const JobStatus end = status(job);
  EXPECT_EQ(end.record.state, JobState::failed);
  EXPECT_EQ(end.record.message, "the time ran out with 0 of 1 workloads tuned");
}

TEST_F(CoordinatorTest, AFailingWorkloadUsesOnlyItsShareOfTheTime) {
  measure_ = [](const Program& program, Phase) {
    return program.workload.get<Gemm>().m == 2 ? failure(Status::infeasible, "")
                                               : ToyFamily::outcome(program);
  };
  EXPECT_EQ(finish(submit({.seconds = 10}, 2)).results.at(0).match, Match::exact);
}

TEST_F(CoordinatorTest, FinalsRecallAnotherJobsSearch) {
  const int64_t first = submit({.trials = 50});
  submit({.trials = 50}, 2);
  carry_out("a", ask("a").value());
  const Lease others = ask("a").value();
  coordinator_->jobs().cancel(first);
  EXPECT_FALSE(coordinator_->sync({worker("a"), others.id}).keep_lease);
  EXPECT_EQ(ask("a").value().phase, Phase::final);
}

TEST_F(CoordinatorTest, WithNoBudgetAPlateauEndsTheSearch) {
  measure_ = [](const Program&, Phase) { return Outcome{.time_us = 5, .error = 0}; };
  EXPECT_EQ(finish(submit({})).record.trials(), 61);
}

TEST_F(CoordinatorTest, AJobWhoseCandidatesAllFailEndsWithTheReasons) {
  measure_ = [count = 0](const Program&, Phase) mutable {
    return ++count % 3 == 0 ? failure(Status::crash, "boom")
                            : failure(Status::compile_error, "oops");
  };
  const JobStatus end = finish(submit({.trials = 9}));
  EXPECT_EQ(end.record.state, JobState::failed);
  EXPECT_EQ(
      end.record.items[0].failure,
      "no candidate passed: 6 x compile_error (the first: oops); 3 x crash (the first: boom)");
  EXPECT_EQ(end.results.at(0).match, Match::fallback);
}

TEST_F(CoordinatorTest, WhatFailsItsFinalsIsNeverABest) {
  measure_ = [](const Program& program, Phase phase) {
    return phase == Phase::final ? failure(Status::wrong_result, "flaky")
                                 : ToyFamily::outcome(program);
  };
  const JobStatus end = finish(submit({.trials = 5}));
  EXPECT_THAT(end.record.items[0].failure, HasSubstr("passed the finals"));
  EXPECT_EQ(end.results.at(0).match, Match::fallback);
}

TEST_F(CoordinatorTest, AKernelCaughtInOneFinalsDoesNotWinTheNext) {
  measure_ = [caught = false](const Program& program, Phase phase) mutable {
    const Outcome outcome = ToyFamily::outcome(program);
    const bool slips =
        outcome.time_us == 100 && phase == Phase::final && !std::exchange(caught, true);
    return slips ? failure(Status::wrong_result, "now and then") : outcome;
  };
  EXPECT_EQ(finish(submit({.strategy = Strategy::exhaustive})).results.at(0).kernel.time_us, 110);
  EXPECT_EQ(finish(submit({.trials = 5})).results.at(0).kernel.time_us, 110);
}

TEST_F(CoordinatorTest, CancellingKeepsLateTrialsAndConfirmsTheBestSoFar) {
  const int64_t job = submit({.trials = 50}, 2);
  carry_out("a", ask("a").value());
  const Lease second = ask("a").value();
  coordinator_->jobs().cancel(job);
  carry_out("a", second);
  const JobStatus end = finish(job);
  EXPECT_EQ(end.record.state, JobState::cancelled);
  EXPECT_EQ(end.record.trials(), 3);
  EXPECT_EQ(end.results.at(1).match, Match::exact);
  EXPECT_THAT(end.record.items[0].note, HasSubstr("before its first trial"));
}

TEST_F(CoordinatorTest, AJobWithNoWorkerLeftSaysSoAndStillEndsOnTime) {
  const int64_t job = submit({.seconds = 60});
  carry_out("a", ask("a").value());
  coordinator_->sync({.worker = worker("a"), .leaving = true});
  EXPECT_EQ(status(job).record.message, "waiting for a worker of test-chip-big-avx2-2t");
  now_ = 60;
  coordinator_->tick();
  EXPECT_THAT(status(job).record.items[0].note, HasSubstr("its fastest trial is toy"));
}

TEST_F(CoordinatorTest, ASilentWorkersCandidatesGoToAnother) {
  const int64_t job = submit({.trials = 2});
  const Lease lost = ask("a").value();
  EXPECT_FALSE(ask("b"));
  EXPECT_EQ(finish(job, "b").record.state, JobState::done);
  carry_out("a", lost);
  EXPECT_EQ(searched().size(), 2);
}

TEST_F(CoordinatorTest, ACandidateThatTakesDownWorkersIsGivenUp) {
  const int64_t job = submit({.trials = 1});
  for (const char* id : {"a", "b", "c"}) {
    EXPECT_TRUE(ask(id));
    now_ += 16;
    coordinator_->tick();
  }
  EXPECT_THAT(status(job).record.items[0].failure, HasSubstr("fell silent"));
}

TEST_F(CoordinatorTest, ARepeatedReportCountsOnceAndAStrangersNotAtAll) {
  submit({.trials = 6});
  const Lease lease = ask("a").value();
  const Outcome outcome = ToyFamily::outcome(lease.entries[0].program);
  coordinator_->sync({worker("a"), lease.id, {{0, outcome}, {0, outcome}, {99, outcome}}});
  EXPECT_FALSE(coordinator_->sync({worker("b"), lease.id, {{1, outcome}}}).keep_lease);
  EXPECT_EQ(searched().size(), 1);
}

TEST_F(CoordinatorTest, OnlyWorkersOfTheJobsTargetAndProgramVersionGetLeases) {
  submit({.trials = 60});
  std::vector<WorkerInfo> unfit(3, worker("other"));
  unfit[0].targets[0].core = "little";
  unfit[1].targets[0].threads = 1;
  unfit[2].program_versions = {kProgramVersion + 1};
  for (const WorkerInfo& info : unfit) EXPECT_FALSE(coordinator_->sync({info}).lease);
  EXPECT_TRUE(ask("twin"));
}

TEST_F(CoordinatorTest, TwoJobsOnOneProblemTakeTurnsAndRepeatNothing) {
  const int64_t first = submit({.trials = 18});
  const int64_t second = submit({.trials = 18});
  finish(first);
  EXPECT_GE(status(second).record.trials(), 12);
  EXPECT_EQ(finish(second).record.state, JobState::done);
  EXPECT_EQ(distinct(), 36);
}

}  // namespace
}  // namespace hone::test
