#include "server/search/search.h"

#include <set>

#include "server/jobs/finals.h"
#include "tests/support/support.h"
#include "tests/support/toy_family.h"

namespace hone::test {
namespace {

constexpr double kMaxError = 1e-4;

class SearchTest : public testing::Test {
 protected:
  // In batches of six, as leases are.
  std::vector<std::string> visit(Strategy strategy, uint64_t seed, size_t most) {
    history_ = {};
    const std::unique_ptr<Search> search = make_search(strategy, catalog_, seed, kMaxError);
    std::vector<std::string> order;
    std::vector<Candidate> batch;
    while (order.size() < most) {
      const std::optional<Candidate> next = search->propose(history_);
      if (!next) break;
      history_.mark(batch.emplace_back(*next));
      order.push_back(to_text(next->config));
      if (batch.size() < 6) continue;
      for (const Candidate& done : std::exchange(batch, {})) {
        history_.add(done, ToyFamily::outcome(catalog_.generate(done)));
      }
    }
    return order;
  }

  Candidate toy(int x) const { return {"toy", {{"x", x}, {"y", 0}}}; }

  ToyFamily family_;
  Catalog catalog_{parse_workload("gemm m=1 n=1 k=1"), made_up_target(), "", {&family_}};
  History history_;
};

TEST_F(SearchTest, EveryStrategyVisitsEachConfigOnceAndThenEnds) {
  for (const Strategy strategy : {Strategy::exhaustive, Strategy::random, Strategy::automatic}) {
    const std::vector<std::string> order = visit(strategy, 1, 1000);
    EXPECT_EQ(order.size(), 100) << name(strategy);
    EXPECT_EQ(std::set(order.begin(), order.end()).size(), 100) << name(strategy);
  }
}

TEST_F(SearchTest, ASeedRepeatsItsOrderAndAnotherDoesNot) {
  for (const Strategy strategy : {Strategy::random, Strategy::automatic}) {
    EXPECT_EQ(visit(strategy, 1, 30), visit(strategy, 1, 30));
    EXPECT_NE(visit(strategy, 1, 30), visit(strategy, 2, 30));
  }
}

TEST_F(SearchTest, TheDefaultStrategyStartsFromTheDefaultAndBeatsChance) {
  EXPECT_EQ(visit(Strategy::automatic, 1, 1)[0], "x=1 y=1");
  const auto wins = [&](Strategy strategy) {
    int count = 0;
    for (uint64_t seed = 0; seed < 40; ++seed) {
      visit(strategy, seed, 42);
      count += history_.ranking()[0].score == 100 ? 1 : 0;
    }
    return count;
  };
  EXPECT_GE(wins(Strategy::automatic), 32);
  EXPECT_LE(wins(Strategy::random), 24);
}

// Nine knobs of ten values, of which the first two are the toy's.
class VastFamily : public ToyFamily {
 public:
  Space space(const Workload& workload, const Target& target) const override {
    std::vector<Knob> knobs = ToyFamily::space(workload, target).knobs();
    for (const char letter : std::string("abcdefg")) knobs.push_back({{letter}, knobs[0].values});
    return {knobs, {}};
  }
};

class OtherToyFamily : public ToyFamily {
 public:
  std::string name() const override { return "other"; }
};

using Measure = std::function<Outcome(const Candidate&)>;

// Results come back in reverse, a batch late.
History searched(const Catalog& catalog, uint64_t seed, size_t trials, const Measure& measure,
                 const std::vector<PriorTrials>& priors = {}, size_t batch_size = 1) {
  const auto search = make_search(Strategy::automatic, catalog, seed, kMaxError, priors);
  History history;
  while (history.results().size() < trials) {
    std::vector<Candidate> batch;
    while (batch.size() < batch_size)
      history.mark(batch.emplace_back(search->propose(history).value()));
    std::ranges::reverse(batch);
    for (const Candidate& each : batch) history.add(each, measure(each));
  }
  return history;
}

// 100 us where every knob is 7, and 10 more for each step away.
Outcome bowl(const Candidate& candidate) {
  Outcome outcome{.time_us = 100};
  for (const auto& knob : candidate.config)
    outcome.time_us += 10 * static_cast<double>(std::abs(std::get<int64_t>(knob.second) - 7));
  return outcome;
}

TEST_F(SearchTest, FindsItsWayInABillionConfigsWithManyOutAtOnce) {
  const VastFamily vast;
  const Catalog catalog(catalog_.workload(), made_up_target(), "", {&vast});
  ASSERT_EQ(catalog.entries()[0].space.size(), 1'000'000'000);
  // One config in 160,000 is within four steps.
  EXPECT_LE(searched(catalog, 1, 240, bowl, {}, 16).ranking()[0].score, 140);
}

TEST_F(SearchTest, LearnsWhereConfigsFail) {
  const VastFamily vast;
  const Catalog catalog(catalog_.workload(), made_up_target(), "", {&vast});
  // Half of all configs, and just where the slope leads.
  const History history = searched(catalog, 1, 120, [](const Candidate& candidate) {
    return number(candidate.config, "x") >= 5 ? failure(Status::crash, "") : bowl(candidate);
  });
  EXPECT_GE(history.ranking().size(), 90);
}

TEST_F(SearchTest, GivesMostTrialsToTheFamilyThatLeads) {
  const OtherToyFamily other;
  const Catalog catalog(catalog_.workload(), made_up_target(), "", {&family_, &other});
  const History history = searched(catalog, 1, 40, [](const Candidate& candidate) {
    return Outcome{.time_us = bowl(candidate).time_us * (candidate.family == "toy" ? 3 : 1)};
  });
  EXPECT_EQ(to_text(history.ranking()[0].candidate), "other x=7 y=7");
  EXPECT_LE(std::ranges::count_if(history.results(),
                                  [](auto& result) { return result.candidate.family == "toy"; }),
            12);
}

TEST_F(SearchTest, StartsFromAPrecedentAndLeavesOneThatIsWrong) {
  PriorTrials right;
  PriorTrials wrong;
  for (uint64_t index = 0; index < 100; ++index) {
    const Candidate candidate{"toy", catalog_.entries()[0].space.at(index)};
    right.push_back({candidate, 3 * bowl(candidate).time_us});
    wrong.push_back({candidate, 1 / bowl(candidate).time_us});
  }
  EXPECT_EQ(searched(catalog_, 1, 2, bowl, {right}).ranking()[0].score, 100);
  EXPECT_EQ(searched(catalog_, 1, 25, bowl, {wrong}).ranking()[0].score, 100);
}

TEST_F(SearchTest, TheYardstickTakesDriftOutOfTheRanking) {
  history_.add(toy(1), {.time_us = 90, .yardstick_us = 100});
  history_.add(toy(2), {.time_us = 120, .yardstick_us = 150});  // On a slower minute.
  EXPECT_EQ(history_.ranking()[0].candidate, toy(2));
  EXPECT_DOUBLE_EQ(history_.ranking()[0].score, 80);
}

TEST_F(SearchTest, FinalsTakeTheDefaultTheLeadersAndTheMuchMoreExact) {
  for (int x = 0; x < 10; ++x)
    history_.add(toy(x), {.time_us = 10.0 + x, .error = x == 8 ? 1e-7 : 1e-5});
  std::vector<std::string> entered;
  for (const Entrant& entrant : choose_entrants(catalog_, history_, {}, kMaxError)) {
    entered.push_back(to_text(entrant.candidate.config));
  }
  EXPECT_THAT(entered,
              ElementsAre("x=1 y=1", "x=0 y=0", "x=1 y=0", "x=2 y=0", "x=3 y=0", "x=8 y=0"));
}

std::vector<double> kept_times(const std::vector<Entrant>& entrants,
                               const std::vector<Outcome>& outcomes) {
  std::vector<double> times;
  for (const Finalist& finalist : choose_finalists(entrants, outcomes))
    times.push_back(finalist.time_us);
  return times;
}

Outcome timed(double time_us, double error = 1e-6) { return {.time_us = time_us, .error = error}; }

TEST(Finalists, ASlowerKernelIsKeptOnlyForLessErrorOrAnotherFamily) {
  EXPECT_THAT(kept_times({{{"a"}}, {{"a"}}, {{"a"}}, {{"b"}}},
                         {timed(10, 1e-5), timed(11, 1e-5), timed(12, 1e-6), timed(30, 1e-5)}),
              ElementsAre(10, 12, 30));
}

TEST(Finalists, AnIncumbentLosesOnlyToAClearWinOrToProofThatItIsWrong) {
  const std::vector<Entrant> pair = {{.incumbent = Finalist{.time_us = 50, .error = 1e-6}}, {}};
  EXPECT_THAT(kept_times(pair, {timed(100), timed(99.5)}), ElementsAre(100));
  EXPECT_THAT(kept_times(pair, {timed(100), timed(98)}), ElementsAre(98));
  EXPECT_THAT(kept_times(pair, {failure(Status::wrong_result, ""), timed(200)}), ElementsAre(200));
  const Outcome unbuilt = failure(Status::compile_error, "");
  EXPECT_THAT(kept_times(pair, {unbuilt, unbuilt}), ElementsAre(50));
  EXPECT_THAT(kept_times(pair, {unbuilt, timed(200)}), ElementsAre(200));
  EXPECT_THAT(kept_times(pair, {failure(Status::infeasible, ""), timed(200)}), ElementsAre(50));
  EXPECT_THAT(kept_times(pair, {timed(100), timed(99.5, 1e-7)}), ElementsAre(100, 99.5));
}

TEST(Finalists, TheMarginGrowsWithTheNoise) {
  const auto noisy = [](double time_us) {
    return Outcome{.time_us = time_us, .error = 1e-6, .uncertainty = 0.03};
  };
  for (const bool is_default : {false, true}) {
    const std::vector<Entrant> pair = {{.incumbent = Finalist{}}, {.is_default = is_default}};
    EXPECT_THAT(kept_times(pair, {noisy(100), noisy(93)}), ElementsAre(100));
    EXPECT_THAT(kept_times(pair, {noisy(100), noisy(85)}), ElementsAre(85));
  }
}

TEST(Finalists, NoiseDoesNotKeepAStaleBestInPlace) {
  const auto noisy = [](double time_us) {
    return Outcome{.time_us = time_us, .error = 1e-6, .uncertainty = 0.03};
  };
  const std::vector<Entrant> pair = {{.incumbent = Finalist{}, .stale = true}, {}};
  EXPECT_THAT(kept_times(pair, {noisy(100), noisy(107)}), ElementsAre(107));
  EXPECT_THAT(kept_times(pair, {noisy(100), noisy(115)}), ElementsAre(100));
}

TEST(Finalists, ANoisyEntrantNeitherShieldsTheBestNorTakesItsPlace) {
  const auto took = [](double time_us, double uncertainty) {
    return Outcome{.time_us = time_us, .error = 1e-6, .uncertainty = uncertainty};
  };
  const Entrant incumbent{.incumbent = Finalist{}};
  EXPECT_THAT(
      kept_times({incumbent, {}, {}}, {took(120, 0.005), took(100, 0.09), took(101, 0.005)}),
      ElementsAre(101));
  EXPECT_THAT(
      kept_times({incumbent, incumbent, {}}, {took(100, 0.005), took(115, 0.1), took(97, 0.005)}),
      ElementsAre(97));
}

TEST(Finalists, TheDefaultNeedsNoMarginBeyondTheNoise) {
  EXPECT_THAT(
      kept_times({{.incumbent = Finalist{}}, {.is_default = true}}, {timed(100), timed(99.5)}),
      ElementsAre(99.5));
}

}  // namespace
}  // namespace hone::test
