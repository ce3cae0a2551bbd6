#include "kernels/lookup/lookup.h"

#include "kernels/space/catalog.h"
#include "store/store.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

class LookupTest : public testing::Test {
 protected:
  Finalist finalist(const std::string& family, const char* settings, double time_us,
                    double error) const {
    const Catalog catalog(problem_.workload, problem_.target, family);
    const Candidate candidate =
        catalog.with_settings(catalog.default_candidate(), parse_config(settings));
    return {candidate, catalog.generate(candidate), time_us, 0, error};
  }

  ScratchFolder folder_;
  Store store_ = Store::open_for_writing(folder_.path() / "test.db");
  Problem problem_ = {parse_workload("conv c=64 k=64 in=56x56 filter=3 pad=1"), made_up_target()};
};

TEST_F(LookupTest, AnUntunedWorkloadGetsADefaultThatSuitsTheBound) {
  const Answer answer = look_up(store_.finals, {problem_});
  EXPECT_EQ(answer.match, Match::fallback);
  EXPECT_EQ(answer.kernel.candidate.family, "winograd");
  EXPECT_THAT(answer.note, HasSubstr("not tuned for test-chip-big-avx2-2t"));
  EXPECT_EQ(look_up(store_.finals, {problem_, 2e-7}).kernel.candidate.family, "direct");
}

TEST_F(LookupTest, GivesTheFastestFinalistWithinTheBoundAndTheFamily) {
  store_.finals.add(problem_, {},
                    {finalist("winograd", "tile=6", 10, 2e-5),
                     finalist("winograd", "tile=4", 12, 4e-6), finalist("direct", "", 30, 1e-6)});
  EXPECT_EQ(look_up(store_.finals, {problem_}).kernel.time_us, 10);
  EXPECT_EQ(look_up(store_.finals, {problem_, 1e-5}).kernel.time_us, 12);
  EXPECT_EQ(look_up(store_.finals, {problem_, 1e-4, "direct"}).kernel.time_us, 30);
  EXPECT_FALSE(look_up(store_.finals, {problem_}).stale);
  EXPECT_THAT(look_up(store_.finals, {problem_, 1e-7}).note, HasSubstr("the least is 1e-06"));
}

TEST_F(LookupTest, AnotherTargetServesIfItsCodeRunsHereAndTheClosestGoesFirst) {
  const Target own = problem_.target;
  const auto tune_on = [&](const std::string& model, const std::string& isa, bool emulated) {
    problem_.target = own;
    problem_.target.model = model;
    problem_.target.isa = isa;
    problem_.target.emulated = emulated;
    Finalist best = finalist("winograd", "tile=3 unroll=4", 10, 2e-6);
    store_.finals.add(problem_, {}, {best});
    return best;
  };
  const Query query{{problem_.workload, own}};
  tune_on("Wider", "avx512", false);
  tune_on("Board", "neon", false);
  tune_on("Emulator", "avx2", true);
  EXPECT_EQ(look_up(store_.finals, query).match, Match::fallback);

  tune_on("Older", "portable", false);
  Answer answer = look_up(store_.finals, query);
  EXPECT_EQ(answer.match, Match::compatible);
  EXPECT_THAT(answer.note, HasSubstr("isa portable, not avx2"));
  EXPECT_THAT(answer.kernel.program.code.features, testing::Contains("avx2"));

  const Finalist twin = tune_on("Twin", "avx2", false);
  answer = look_up(store_.finals, query);
  EXPECT_EQ(answer.source, problem_);
  EXPECT_EQ(answer.problem, query.problem);
  EXPECT_EQ(answer.kernel.program.id(), twin.program.id());
  EXPECT_EQ(answer.kernel.time_us, 0);
  EXPECT_EQ(look_up(store_.finals, {query.problem, 1e-6}).match, Match::fallback);
}

TEST_F(LookupTest, AConfigFromFewerThreadsIsSpreadOverAll) {
  problem_.target = made_up_target(1);
  store_.finals.add(problem_, {}, {finalist("winograd", "unroll=4", 10, 2e-6)});
  const Answer answer = look_up(store_.finals, {{problem_.workload, made_up_target(8)}});
  const Config& config = answer.kernel.candidate.config;
  EXPECT_THAT(answer.note, HasSubstr("threads 1, not 8"));
  EXPECT_EQ(number(config, "row_threads") * number(config, "column_threads"), 8);
  EXPECT_EQ(number(config, "unroll"), 4);
}

TEST_F(LookupTest, AnUntunedShapeAdaptsTheClosestTunedOne) {
  const Problem close = problem_;
  store_.finals.add(close, {}, {finalist("winograd", "unroll=4", 10, 2e-6)});
  problem_.workload = parse_workload("conv c=512 k=512 in=7x7 filter=3 pad=1");
  store_.finals.add(problem_, {}, {finalist("winograd", "unroll=1", 10, 2e-6)});
  const auto ask = [&](const char* text, double max_error = 1e-4) {
    return look_up(store_.finals, {{parse_workload(text), close.target}, max_error});
  };
  const Answer answer = ask("conv c=48 k=80 in=45x45 filter=3 pad=1");
  EXPECT_EQ(answer.match, Match::nearest);
  EXPECT_EQ(answer.source, close);
  EXPECT_THAT(answer.note, HasSubstr(to_text(close.workload)));
  EXPECT_EQ(number(answer.kernel.candidate.config, "unroll"), 4);
  EXPECT_TRUE(Catalog(answer.problem.workload, close.target).contains(answer.kernel.candidate));

  EXPECT_EQ(ask("conv c=48 k=80 in=45x45 filter=3 pad=1", 2e-7).match, Match::fallback);
  EXPECT_EQ(ask("conv c=64 k=64 in=56x56 filter=3 pad=1 stride=3").match, Match::fallback);
  EXPECT_EQ(ask("conv c=64 k=64 in=56x56 filter=3 pad=1 dtype=s8s8").match, Match::fallback);
  EXPECT_EQ(ask("gemm m=64 n=64 k=64").match, Match::fallback);
}

TEST_F(LookupTest, AWinnerDoesNotPushAsideAFamilyThatItNeverRaced) {
  problem_.workload = parse_workload("conv c=64 k=64 in=56x56 filter=1 stride=2");
  store_.finals.add(problem_, {}, {finalist("direct", "", 10, 2e-6)});
  problem_.workload = parse_workload("conv c=64 k=64 in=28x28 filter=1");
  EXPECT_EQ(look_up(store_.finals, {problem_}).kernel.candidate.family, "gemm");
  EXPECT_EQ(look_up(store_.finals, {problem_, 1e-4, "direct"}).match, Match::nearest);
}

TEST_F(LookupTest, ADefaultKeepsRowsThatShareACacheSetWithinItsWays) {
  problem_.target.isa = "avx512";
  const auto rows = [&](const char* text) {
    return number(Catalog(parse_workload(text), problem_.target).default_candidate().config,
                  "rows_per_tile");
  };
  EXPECT_GT(rows("gemm m=196 n=256 k=1000"), 8);
  EXPECT_LE(rows("gemm m=196 n=256 k=1024"), 8);
  EXPECT_LE(rows("conv c=512 k=256 in=28x28 filter=1 stride=2"), 8);
}

TEST_F(LookupTest, TheOtherCacheModeServesAndSaysSo) {
  store_.finals.add(problem_, {}, {finalist("direct", "", 30, 1e-6)});
  const Answer answer = look_up(store_.finals, {{problem_.workload, problem_.target, Cache::cold}});
  EXPECT_EQ(answer.match, Match::exact);
  EXPECT_EQ(answer.problem.cache, Cache::warm);
  EXPECT_THAT(answer.note, HasSubstr("warm weights, not cold"));
}

TEST_F(LookupTest, AStaleBestServesTheCodeThatWasMeasured) {
  Finalist old = finalist("direct", "", 30, 1e-6);
  old.program.code.files.edit().begin()->second += "// From an earlier release.\n";
  store_.finals.add(problem_, {}, {old});
  const Answer answer = look_up(store_.finals, {problem_});
  EXPECT_TRUE(answer.stale);
  EXPECT_EQ(answer.kernel.program.id(), old.program.id());
}

TEST_F(LookupTest, ABoundThatNoHalfCanMeetIsRejected) {
  problem_.workload = parse_workload("gemm m=8 n=8 k=8 dtype=f16");
  EXPECT_THAT(error_of([&] {
                look_up(store_.finals, {problem_, 1e-4});
              }),
              HasSubstr("use out=f32"));
}

TEST_F(LookupTest, BadFamiliesAndSettingsAreExplained) {
  EXPECT_THAT(error_of([&] { finalist("magic", "", 0, 0); }),
              HasSubstr("not one of gemm, direct, grouped, planar, winograd, strassen"));
  EXPECT_THAT(error_of([&] { finalist("gemm", "", 0, 0); }), HasSubstr("gemm needs"));
  EXPECT_THAT(error_of([&] { finalist("winograd", "tile=9", 0, 0); }),
              HasSubstr("tile=9 is not one of 2, 3, 4"));
  EXPECT_THAT(error_of([&] { finalist("winograd", "unrol=1", 0, 0); }),
              HasSubstr("did you mean 'unroll'?"));
  EXPECT_THAT(error_of([&] { finalist("winograd", "rows_per_tile=9 vectors_per_tile=4", 0, 0); }),
              HasSubstr("vector registers"));
}

}  // namespace
}  // namespace hone::test
