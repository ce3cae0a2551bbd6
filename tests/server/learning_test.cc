// How a job spends its time and its trials, and what it takes from the database.
#include "schema/ops/gemm.h"
#include "server/jobs/shares.h"
#include "tests/support/coordinator.h"

namespace hone::test {
namespace {

class Learning : public CoordinatorTest {
 protected:
  std::vector<std::string> configs_of(int64_t job) const {
    std::vector<std::string> configs;
    for (const Trial& trial : store_.trials.list({.job = job})) {
      if (trial.phase == Phase::search) configs.push_back(to_text(trial.candidate.config));
    }
    return configs;
  }
  std::vector<std::string> opening(const JobRequest& request) {
    const int64_t job = coordinator_->jobs().submit(request);
    finish(job);
    return configs_of(job);
  }
};

TEST_F(Learning, TheSecondTrialIsWhatWonOnASimilarShapeAnotherTargetOrOlderCode) {
  finish(submit({}));
  const auto default_then_winner = ElementsAre("x=1 y=1", "x=7 y=4");
  EXPECT_THAT(opening({{{{Gemm{.m = 3}}}}, {{}}, {.trials = 2}}), default_then_winner);
  EXPECT_THAT(opening({{{{Gemm{}}}}, {{.threads = 1}}, {.trials = 2}}), default_then_winner);
  EXPECT_THAT(opening({{{{Gemm{}}}}, {{}}, {.cache = Cache::cold, .trials = 2}}),
              default_then_winner);
}

TEST_F(Learning, StaleRecordsAreAStartingPoint) {
  finish(submit({}));
  family_.source = "// The second release.";
  EXPECT_THAT(opening({{{{Gemm{}}}}, {{}}, {.trials = 2}}), ElementsAre("x=1 y=1", "x=7 y=4"));
}

TEST_F(Learning, APlateauEndsATimedJobUnlessItIsToldToGoOn) {
  EXPECT_LT(finish(submit({.seconds = 1000})).record.trials(), 90);
  EXPECT_LT(now_, 30);
  finish(submit({.cache = Cache::cold, .seconds = 1000, .early_stop = false}));
  EXPECT_EQ(configs_of(2).size(), 100);
  EXPECT_FALSE(store_.jobs.at(2).settings.early_stop);
}

// Its knob y changes nothing in the code.
class TwinsFamily : public ToyFamily {
 public:
  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    return ToyFamily::generate(workload, target, {{"x", config.at("x")}, {"y", 4}});
  }
};

TEST_F(Learning, ConfigsWithTheSameCodeShareOneTrial) {
  const TwinsFamily twins;
  families_ = {&twins};
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(finish(submit({.strategy = Strategy::exhaustive})).record.state, JobState::done);
    EXPECT_EQ(searched().size(), 10);
  }
}

TEST_F(Learning, TwoJobsNeverHaveTheSameProgramOut) {
  const int64_t first = submit({.trials = 10});
  const int64_t second = submit({.trials = 10});
  const Lease one = ask("a").value();
  const Lease other = ask("b").value();
  carry_out("a", one);
  carry_out("b", other);
  finish(first);
  finish(second);
  EXPECT_EQ(searched().size(), 20);
  EXPECT_EQ(distinct(), 20);
}

TEST_F(Learning, ALeaseSaysWhatIsTooSlowBesideTheLeader) {
  measure_ = [](const Program&, Phase) {
    return Outcome{.time_us = 40, .error = 0, .yardstick_us = 100};
  };
  submit({});
  const Lease first = ask("a").value();
  EXPECT_EQ(first.too_slow, 0);
  carry_out("a", first);
  EXPECT_DOUBLE_EQ(ask("a").value().too_slow, 1.2 * 40 / 100);
}

// On a device that does 1000 multiply-adds a microsecond, with memory to spare.
TEST_F(Learning, TimeGoesToTheLayerThatIsFarFromTheRoofline) {
  const auto trials_of_first = [&](int64_t size, double distance) {
    const Workload layer{Gemm{.m = size, .n = size, .k = size}};
    measure_ = [&](const Program& program, Phase) {
      const auto least = static_cast<double>(program.workload.macs()) / 1000;
      return Outcome{.time_us = least * (program.workload == layer ? distance : 1), .error = 0};
    };
    const JobStatus status = finish(
        coordinator_->jobs().submit({{{layer, 2}, {{Gemm{.m = size, .n = size + 1, .k = size}}}},
                                     {{}},
                                     {.seconds = 120, .early_stop = false}}));
    EXPECT_EQ(status.record.state, JobState::done);
    return status.record.items[0].trials;
  };
  entry_seconds_ = 1;
  EXPECT_GT(trials_of_first(500, 8), trials_of_first(600, 1) + 20);
  EXPECT_LE(now_, 2 * 122);
  // The probes leave no record.
  for (const Trial& trial : store_.trials.list({}))
    EXPECT_GE(trial.problem.workload.get<Gemm>().m, 500);
}

TEST(Shares, FollowTheCountAndLeaveEachItemEnoughToFinish) {
  const Workload large{Gemm{.m = 1000, .n = 1000, .k = 1000}};
  const Target target = made_up_target();
  const Shares shares({.items = {{large, 1, target}, {large, 4, target}, {{Gemm{}}, 1, target}}},
                      all_families());
  EXPECT_EQ(shares.heaviest({0, 1, 2}), 1);
  EXPECT_NEAR(shares.seconds_for(1, {0, 2}, 99), 3 + 60, 0.1);
  EXPECT_NEAR(shares.seconds_for(2, {0, 1}, 99), 3, 0.1);
  EXPECT_THAT(shares.probes(), testing::IsEmpty());
}

TEST(Roofline, TheTighterLimitCountsAndWinogradLowersTheWork) {
  Roofline roofline;
  roofline.note({1000, 10}, 1);
  roofline.note({10, 100}, 1);
  EXPECT_DOUBLE_EQ(roofline.least_us({5000, 200}), 5);
  EXPECT_DOUBLE_EQ(roofline.least_us({5000, 900}), 9);
  const auto macs = [](const char* text) {
    return Demand::of(parse_workload(text), made_up_target(), all_families()).macs;
  };
  EXPECT_EQ(macs("conv c=8 k=8 in=8x8 filter=3 pad=1"), 8 * 8 * 64 * 9 / 4);
  EXPECT_EQ(macs("gemm m=8 n=8 k=8"), 512);
}

}  // namespace
}  // namespace hone::test
