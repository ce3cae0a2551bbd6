// What a job does when a worker's machine fails it, or keeps it waiting.
#include "schema/machine_fault.h"
#include "tests/support/coordinator.h"

namespace hone::test {
namespace {

class MachineFaults : public CoordinatorTest {
 protected:
  // Holds a lease for so long without working on it, and says why.
  void wait(const std::string& id, const Lease& lease, double seconds) {
    for (int beat = 0; beat < 4 * seconds; ++beat) {
      pass(0.25);
      coordinator_->sync({.worker = worker(id),
                          .lease = lease.id,
                          .waited_seconds = 0.25,
                          .waiting_for = "the cores, which process 7 holds"});
    }
  }
};

TEST_F(MachineFaults, ABestThatCannotBeMeasuredStaysAndTheJobSaysWhy) {
  const Finalist best =
      store_.finals.finalists(finish(submit({.trials = 20})).results.at(0).problem).at(0);
  for (const Outcome& fault : {machine_fault("no space"), failure(Status::timeout, "no space"),
                               failure(Status::infeasible, "no space")}) {
    measure_ = [&](const Program& program, Phase phase) {
      if (program == best.program) return fault;
      return phase == Phase::search ? failure(Status::compile_error, "")
                                    : ToyFamily::outcome(program);
    };
    const JobStatus end = finish(submit({.trials = 1}));
    EXPECT_EQ(end.record.state, JobState::failed);
    EXPECT_THAT(end.record.message, HasSubstr("machine failed"));
    EXPECT_THAT(end.record.items[0].failure, HasSubstr("no space"));
    EXPECT_EQ(end.results.at(0).kernel.candidate, best.candidate);
  }
}

TEST_F(MachineFaults, ASearchThatLostTrialsFailsAndTheNextJobMakesThem) {
  std::set<std::string> lost;
  measure_ = [&, count = 0](const Program& program, Phase phase) mutable {
    if (phase == Phase::final || ++count % 3 != 0) return ToyFamily::outcome(program);
    lost.insert(program.id());
    return machine_fault("no space");
  };
  const JobStatus end = finish(submit({.trials = 9}));
  EXPECT_EQ(end.record.state, JobState::failed);
  EXPECT_EQ(end.record.items[0].failure,
            "3 of its trials did not take place, because the machine failed: no space (on a)");
  EXPECT_EQ(end.results.at(0).match, Match::exact);

  measure_ = [&](const Program& program, Phase) {
    lost.erase(program.id());
    return ToyFamily::outcome(program);
  };
  EXPECT_EQ(finish(submit({.strategy = Strategy::exhaustive})).record.state, JobState::done);
  EXPECT_TRUE(lost.empty());
}

TEST_F(MachineFaults, WaitingForTheCoresCostsNoJobItsTimeAndIsShown) {
  const int64_t first = submit({.seconds = 4});
  const int64_t second = submit({.seconds = 4}, 2);
  const Lease lease = ask("a").value();
  wait("a", lease, 60);
  for (const int64_t job : {first, second}) {
    EXPECT_TRUE(coordinator_->jobs().is_running(job));
    EXPECT_THAT(status(job).record.message, HasSubstr("process 7 holds"));
  }
  carry_out("a", lease);
  EXPECT_THAT(status(first).record.message, testing::Not(HasSubstr("process 7")));
  EXPECT_EQ(finish(first).results.at(0).match, Match::exact);
  EXPECT_LT(now_, 66);
}

TEST_F(MachineFaults, OneOfTwoWorkersThatWaitsGivesBackHalfTheTime) {
  ask("b");
  const int64_t job = submit({.seconds = 20, .early_stop = false});
  wait("a", ask("a").value(), 10);
  EXPECT_NEAR(status(job).seconds_left, 15, 0.01);
}

TEST_F(MachineFaults, ACancelledJobDoesNotWaitForTheCores) {
  const int64_t job = submit({.seconds = 20});
  carry_out("a", ask("a").value());
  const Lease lease = ask("a").value();
  coordinator_->jobs().cancel(job);
  wait("a", lease, 4);
  EXPECT_EQ(status(job).record.state, JobState::cancelled);
}

}  // namespace
}  // namespace hone::test
