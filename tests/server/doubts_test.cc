// Finals that were contended, and finals that never took place.
#include "tests/support/coordinator.h"

namespace hone::test {
namespace {

class DoubtsTest : public CoordinatorTest {
 protected:
  // In the finals, the kernels that would take these times are starved.
  void starve(const std::set<double>& times) {
    measure_ = [times](const Program& program, Phase phase) {
      Outcome outcome = ToyFamily::outcome(program);
      outcome.conditions.contended = phase == Phase::final && times.contains(outcome.time_us);
      if (outcome.conditions.contended) outcome.time_us *= 250;
      return outcome;
    };
  }
  Finalist best_after(const JobSettings& settings) {
    return finish(submit(settings)).results.at(0).kernel;
  }
  // The worker leaves after its first lease, and the job's time passes.
  JobStatus without_finals() {
    const int64_t job = submit({.seconds = 60});
    carry_out("a", ask("a").value());
    coordinator_->sync({.worker = worker("a"), .leaving = true});
    pass(61);
    ask("a");
    return status(job);
  }
};

TEST_F(DoubtsTest, AStarvedDefaultGivesNoGainUntilTheNextJob) {
  starve({190});
  const Answer first = finish(submit({.strategy = Strategy::exhaustive})).results.at(0);
  EXPECT_EQ(first.kernel.doubt, Doubt::contended);
  EXPECT_EQ(first.kernel.default_time_us, 0);
  EXPECT_THAT(first.note, HasSubstr("the machine was busy"));
  starve({});
  const Finalist second = best_after({.trials = 1});
  EXPECT_EQ(second.doubt, Doubt::none);
  EXPECT_EQ(std::pair(second.time_us, second.default_time_us), std::pair(100.0, 190.0));
}

TEST_F(DoubtsTest, AStarvedBestKeepsItsPlaceAndItsFigures) {
  best_after({.strategy = Strategy::exhaustive});
  starve({100});
  const JobStatus end = finish(submit({.trials = 1}));
  const Finalist& best = end.results.at(0).kernel;
  EXPECT_EQ(to_text(best.candidate.config), "x=7 y=4");
  EXPECT_EQ(std::tuple(best.time_us, best.default_time_us, best.doubt),
            std::tuple(100.0, 190.0, Doubt::none));
  EXPECT_THAT(end.record.items[0].note, HasSubstr("too busy"));
}

TEST_F(DoubtsTest, AContendedChallengerDisplacesNoSoundBest) {
  ASSERT_EQ(best_after({.trials = 1}).time_us, 190);
  measure_ = [](const Program& program, Phase phase) {
    Outcome outcome = ToyFamily::outcome(program);
    outcome.conditions.contended = phase == Phase::final && outcome.time_us != 190;
    return outcome;
  };
  EXPECT_EQ(best_after({.strategy = Strategy::exhaustive}).time_us, 190);
  starve({});
  EXPECT_EQ(best_after({.trials = 1}).time_us, 100);
}

TEST_F(DoubtsTest, ContendedTrialsAreMeasuredAgainByTheNextJob) {
  measure_ = [](const Program& program, Phase) {
    Outcome outcome = ToyFamily::outcome(program);
    outcome.conditions.contended = outcome.time_us == 110;
    return outcome;
  };
  finish(submit({.strategy = Strategy::exhaustive}));
  EXPECT_EQ(finish(submit({.strategy = Strategy::exhaustive})).record.trials(), 4);
}

TEST_F(DoubtsTest, AJobWithATrialAndNoFinalsHasAProvisionalBest) {
  const JobStatus end = without_finals();
  EXPECT_EQ(end.record.state, JobState::done);
  const Answer& answer = end.results.at(0);
  EXPECT_EQ(answer.match, Match::exact);
  EXPECT_EQ(answer.kernel.doubt, Doubt::unraced);
  EXPECT_FALSE(answer.is_vouched_for());
  EXPECT_EQ(best_after({.trials = 1}).doubt, Doubt::none);
}

TEST_F(DoubtsTest, AnUnracedLeaderDisplacesNoStoredBest) {
  ASSERT_EQ(best_after({.trials = 1}).time_us, 190);
  measure_ = [](const Program&, Phase) { return Outcome{.time_us = 1, .error = 0}; };
  const JobStatus end = without_finals();
  EXPECT_EQ(end.record.state, JobState::done);
  EXPECT_EQ(end.results.at(0).kernel.time_us, 190);
}

TEST_F(DoubtsTest, AProvisionalBestThatCannotBeRacedGivesWayToThoseThatCan) {
  const Problem problem = without_finals().results.at(0).problem;
  const Program leader = store_.finals.finalists(problem).at(0).program;
  measure_ = [&](const Program& program, Phase) {
    Outcome outcome = ToyFamily::outcome(program);
    outcome.time_us += 1000;
    return program == leader ? failure(Status::timeout, "") : outcome;
  };
  EXPECT_EQ(best_after({.trials = 4}).doubt, Doubt::none);
}

TEST_F(DoubtsTest, FinalsThatTheMachineSpoilsLeaveAProvisionalBest) {
  measure_ = [](const Program& program, Phase phase) {
    return phase == Phase::final ? failure(Status::infeasible, "") : ToyFamily::outcome(program);
  };
  EXPECT_EQ(best_after({.trials = 4}).doubt, Doubt::unraced);
}

TEST_F(DoubtsTest, ContendedFinalsLeaveTheStoredOrder) {
  const Problem problem = finish(submit({.strategy = Strategy::exhaustive})).results.at(0).problem;
  std::vector<Finalist> stored = store_.finals.finalists(problem);
  const Catalog catalog(problem.workload, problem.target, "", families_);
  stored.push_back(
      {catalog.default_candidate(), catalog.generate(catalog.default_candidate()), 97});
  store_.finals.add(problem, {}, stored);
  starve({190});
  EXPECT_EQ(best_after({.trials = 1}).time_us, 100);
}

TEST_F(DoubtsTest, AMergedSoundBestGoesBeforeALocalOneInDoubt) {
  const Problem problem = without_finals().results.at(0).problem;
  Finalist sound = store_.finals.finalists(problem).at(0);
  sound.doubt = Doubt::none;
  Store other = Store::open_for_writing(folder_.path() / "other.db");
  other.finals.add(problem, {}, {sound});
  const auto admit = [](const Problem&, const Finalist& each) { return each.program; };
  EXPECT_EQ(hone::merge(store_, other, admit).finalists, 1);
  EXPECT_EQ(hone::merge(store_, other, admit).finalists, 0);
  ASSERT_EQ(store_.finals.finalists(problem).size(), 1);
  EXPECT_EQ(store_.finals.finalists(problem)[0].doubt, Doubt::none);
}

}  // namespace
}  // namespace hone::test
