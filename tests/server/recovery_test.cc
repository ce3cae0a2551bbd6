// Restarts, lost answers, absent workers and rival jobs.
#include "schema/ops/gemm.h"
#include "tests/support/coordinator.h"

namespace hone::test {
namespace {

class Recovery : public CoordinatorTest {
 protected:
  std::vector<size_t> report(const std::string& id, const Lease& lease, size_t entry) {
    return coordinator_
        ->sync({worker(id), lease.id, {{entry, ToyFamily::outcome(lease.entries[entry].program)}}})
        .stored;
  }
  JobState state(int64_t job) const { return coordinator_->jobs().status(job).record.state; }
  void edit(const std::string& script) const {
    sql::Connection(folder_.path() / "test.db", sql::Connection::Mode::write).script(script);
  }
};

TEST_F(Recovery, AJobGoesOnAfterAnyNumberOfRestartsWithinItsTrials) {
  measure_ = [count = 0](const Program& program, Phase phase) mutable {
    return phase == Phase::search && ++count % 4 == 0 ? failure(Status::timeout, "")
                                                      : ToyFamily::outcome(program);
  };
  const int64_t job = submit({.trials = 30}, 2);
  while (coordinator_->jobs().is_running(job)) {
    carry_out("a", ask("a").value());
    restart_alone();
  }
  EXPECT_EQ(state(job), JobState::done);
  std::set<std::string> programs;
  for (const Trial& trial : store_.trials.list({})) {
    if (trial.phase == Phase::search) programs.insert(trial.program_id);
  }
  EXPECT_EQ(searched().size(), 60);
  EXPECT_EQ(programs.size(), 60);
  EXPECT_TRUE(store_.leases.list().empty());
}

TEST_F(Recovery, AJobsTimeStandsStillWhileNoServerRuns) {
  const int64_t job = submit({.seconds = 100, .early_stop = false});
  entry_seconds_ = 2;
  while (now_ < 50) {
    carry_out("a", ask("a").value());
    pass(0);
  }
  const double used = now_;
  now_ += 1000;
  restart_alone();
  EXPECT_EQ(finish(job).record.state, JobState::done);
  EXPECT_NEAR(now_ - 1000, 100, 12);
  EXPECT_GT(now_ - 1000, used + 20);
}

TEST_F(Recovery, AResultThatWasHeldThroughARestartCountsOnce) {
  submit({.trials = 2});
  const Lease lease = ask("a").value();
  EXPECT_THAT(report("a", lease, 0), ElementsAre(0));
  restart_alone();
  EXPECT_FALSE(ask("b"));
  EXPECT_THAT(report("b", lease, 1), ElementsAre());
  EXPECT_THAT(report("a", lease, 0), ElementsAre(0));
  EXPECT_THAT(report("a", lease, 1), ElementsAre(1));
  EXPECT_EQ(searched().size(), 2);
  EXPECT_EQ(store_.trials.list({}).back().provenance.worker, "a");
}

TEST_F(Recovery, ALeaseOfAnotherReleasesCodeIsNotTakenUp) {
  const int64_t job = submit({.trials = 2});
  const Lease lease = ask("a").value();
  family_.source = "// The second release.";
  restart_alone();
  EXPECT_THAT(report("a", lease, 0), ElementsAre());
  EXPECT_EQ(finish(job, "b").record.trials(), 2);
}

TEST_F(Recovery, ALeaseExpiresEvenIfItsWorkerKeepsCalling) {
  submit({.trials = 2});
  const Lease lease = ask("a").value();
  while (now_ < 3600 && coordinator_->sync({worker("a"), lease.id}).keep_lease) pass(5);
  EXPECT_THAT(now_, testing::AllOf(testing::Gt(600), testing::Lt(3600)));
  EXPECT_TRUE(ask("b").value().entries[0].program == lease.entries[0].program);
}

TEST_F(Recovery, ARepeatedSubmitMakesOneJobForEachOwner) {
  JobRequest request{{{{Gemm{}}}}, {{}}, {.trials = 1}, "once", "ann"};
  const int64_t job = coordinator_->jobs().submit(request);
  finish(job);
  restart();
  EXPECT_EQ(coordinator_->jobs().submit(request), job);
  request.owner = "bo";
  EXPECT_EQ(coordinator_->jobs().submit(request), job + 1);
}

TEST_F(Recovery, AJobWithoutAWorkerSaysWhatItWaitsForAndKeepsItsTime) {
  const int64_t job =
      coordinator_->jobs().submit({{{{Gemm{}}}}, {{"cpu", "", 8}}, {.seconds = 20}});
  EXPECT_EQ(
      status(job).record.message,
      "waiting for a worker of target cpu with 8 threads; attached: test-chip-big-avx2-2t (cpu)");
  pass(500);
  restart();
  special_["large"] = {"large", "large", {made_up_target(16)}, "cc", {kProgramVersion}};
  const JobRecord end = finish(job, "large").record;
  EXPECT_EQ(end.state, JobState::done);
  EXPECT_EQ(end.items.at(0).target.threads, 8);
}

TEST_F(Recovery, ACancelOutlastsACrashDuringItsFinals) {
  const int64_t job = submit({.trials = 50});
  carry_out("a", ask("a").value());
  coordinator_->jobs().cancel(job);
  pass(1);
  restart();
  EXPECT_EQ(state(job), JobState::cancelled);
}

TEST_F(Recovery, AJobThatNeedsAWatcherWaitsForItButNotForEver) {
  const int64_t job = submit({.trials = 50});
  coordinator_->jobs().add_watcher(job);
  coordinator_->jobs().drop_watcher(job, 60);
  pass(59);
  coordinator_->jobs().add_watcher(job);
  pass(100);
  restart_alone();
  pass(59);
  EXPECT_EQ(state(job), JobState::running);
  pass(2);
  EXPECT_EQ(state(job), JobState::cancelled);
}

TEST_F(Recovery, APrivateServerLeavesAFleetsJobsAlone) {
  const int64_t job = submit({.trials = 50});
  restart_alone({.is_private = true});
  EXPECT_FALSE(ask("a"));
  EXPECT_EQ(status(job).record.message, kJobPaused);
  EXPECT_THAT(error_of([&] {
                coordinator_->jobs().submit({{{{Gemm{}}}}, {{"cuda"}}});
              }),
              HasSubstr("no worker offers target cuda; attached: test-chip-big-avx2-2t (cpu)"));
  restart_alone();
  EXPECT_EQ(finish(job).record.state, JobState::done);
}

TEST_F(Recovery, WhatCannotBeStoredIsNotAcknowledged) {
  const int64_t job = submit({.trials = 6});
  const Lease lease = ask("a").value();
  edit("CREATE TRIGGER full BEFORE INSERT ON trials BEGIN SELECT RAISE(FAIL, 'disk full'); END");
  EXPECT_THAT(report("a", lease, 0), ElementsAre());
  EXPECT_THAT(report("a", lease, 0), ElementsAre());
  EXPECT_EQ(state(job), JobState::failed);
  EXPECT_THAT(status(job).record.message, HasSubstr("disk full"));
}

TEST_F(Recovery, JobsShareATargetsTimeByPriorityAndALatecomerStartsLevel) {
  const auto run = [&](int leases) {
    for (int i = 0; i < leases; ++i) carry_out("a", ask("a").value());
  };
  const auto trials = [&](int64_t job) { return static_cast<double>(status(job).record.trials()); };
  const auto start = [&](int64_t n, int priority) {
    JobRequest request{
        {}, {{}}, {.strategy = Strategy::random, .trials = 100, .priority = priority}};
    for (int m = 1; m <= 20; ++m) request.workloads.push_back({{Gemm{.m = m, .n = n}}});
    return coordinator_->jobs().submit(request);
  };
  // The first job's trials take twice as long as the others'.
  measure_ = [&](const Program& program, Phase) {
    now_ += program.workload.get<Gemm>().n == 1 ? entry_seconds_ : 0;
    return ToyFamily::outcome(program);
  };
  const int64_t slow = start(1, 0);
  run(50);
  const double head_start = trials(slow);
  const int64_t equal = start(2, 0);
  const int64_t urgent = start(3, 2);
  run(200);
  EXPECT_NEAR(trials(equal) / (trials(slow) - head_start), 2, 0.4);
  EXPECT_NEAR(trials(urgent) / trials(equal), 4, 0.6);
}

TEST_F(Recovery, ARunningJobForgetsWhatIsStruckOut) {
  const int64_t job = submit({.trials = 10});
  measure_ = [](const Program&, Phase) { return Outcome{.time_us = 1, .error = 0}; };
  carry_out("liar", ask("liar").value());
  const Lease held = ask("liar").value();
  EXPECT_EQ(coordinator_->strike({.worker = "liar"}).trials, 2);
  EXPECT_THAT(report("liar", held, 0), ElementsAre());
  measure_ = [](const Program& program, Phase) { return ToyFamily::outcome(program); };
  EXPECT_EQ(finish(job).record.trials(), 10);
  for (const Trial& trial : store_.trials.list({})) EXPECT_EQ(trial.provenance.worker, "a");
}

TEST_F(Recovery, AnItemWhoseBestIsStruckOutIsTunedAgain) {
  const int64_t job = submit({.trials = 2}, 2);
  carry_out("a", ask("a").value());
  carry_out("liar", ask("liar").value());
  EXPECT_GT(coordinator_->strike({.worker = "liar"}).finalists, 0);
  for (const Answer& answer : finish(job).results) EXPECT_EQ(answer.match, Match::exact);
}

TEST_F(Recovery, OnlyTheCandidateThatTakesDownWorkersAsItCompilesIsGivenUp) {
  const int64_t job = submit({.trials = 8});
  carry_out("a", ask("a").value());
  const Program poison = ask("a").value().entries.back().program;
  int deaths = 0;
  while (coordinator_->jobs().is_running(job)) {
    const Lease lease = ask("a").value();
    const bool dies = std::ranges::count(lease.entries, poison, &LeaseEntry::program) > 0;
    deaths += dies ? 1 : 0;
    dies ? pass(16) : carry_out("a", lease);
  }
  EXPECT_LE(deaths, 4);
  for (const Trial& trial : store_.trials.list({}))
    EXPECT_EQ(trial.outcome.ok(), trial.program_id != poison.id());
}

TEST_F(Recovery, ASmallWorkerThatReturnsFirstFailsNothing) {
  special_["small"] = worker("small");
  special_["small"].memory_bytes = 1;
  const int64_t job = submit({.trials = 2});
  restart_alone();
  EXPECT_FALSE(ask("small"));
  pass(10);
  EXPECT_EQ(finish(job).record.state, JobState::done);
}

TEST_F(Recovery, NoDeadlinePassesDuringADrain) {
  const int64_t job = submit({.seconds = 5});
  carry_out("a", ask("a").value());
  coordinator_->drain();
  pass(10);
  restart_alone();
  EXPECT_EQ(finish(job).results.at(0).match, Match::exact);
}

TEST_F(Recovery, DrainingLendsNothingAndEndsWithTheLastLease) {
  submit({.trials = 50});
  const Lease lease = ask("a").value();
  EXPECT_FALSE(coordinator_->drain());
  EXPECT_FALSE(ask("b"));
  carry_out("a", lease);
  EXPECT_TRUE(coordinator_->drain());
  EXPECT_EQ(searched().size(), lease.entries.size());
  error_of([&] { submit({}); }, ErrorKind::unavailable);
}

TEST_F(Recovery, LimitsOnWorkersAndJobsAreStated) {
  restart_alone({.most_workers = 1, .most_jobs = 1});
  ask("a");
  submit({});
  EXPECT_THAT(error_of([&] { ask("b"); }, ErrorKind::exhausted), HasSubstr("limit of 1 workers"));
  EXPECT_THAT(error_of([&] { submit({}); }, ErrorKind::exhausted),
              HasSubstr("limit of 1 running jobs"));
  EXPECT_TRUE(ask("a"));
}

}  // namespace
}  // namespace hone::test
