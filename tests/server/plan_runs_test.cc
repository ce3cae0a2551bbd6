// Whole models on their way to a worker and back.
#include "tests/support/coordinator.h"

namespace hone::test {
namespace {

class PlanRunsTest : public CoordinatorTest {
 protected:
  uint64_t open(int kernels) {
    Lease lease{.target = made_up_target(), .plan_run = "{}"};
    for (int m = 1; m <= kernels; ++m) lease.entries.push_back({{.workload = {Gemm{.m = m}}}});
    return runs().open(lease, "weights", 1);
  }
  PlanRuns& runs() { return coordinator_->plan_runs(); }
  SyncReply piece(const std::string& id, uint64_t lease, int64_t at, const std::string& result) {
    return coordinator_->sync(
        {.worker = worker(id), .lease = lease, .piece_at = at, .result_piece = result});
  }
};

TEST_F(PlanRunsTest, ARunGoesBeforeAJobAndARepeatedPieceCountsOnce) {
  submit({});
  const uint64_t run = open(1);
  EXPECT_EQ(ask("a").value().id, run);
  EXPECT_EQ(piece("a", run, 3, "").data_piece, "ghts");
  EXPECT_EQ(piece("b", run, 0, "").data_piece, "");
  EXPECT_THAT(error_of([&] { piece("a", run, 1, "gap"); }), HasSubstr("no piece at 1"));
  for (const int64_t at : {0, 2, 2}) EXPECT_TRUE(piece("a", run, at, "ab").keep_lease);
  EXPECT_FALSE(runs().take_result(run));
  EXPECT_FALSE(coordinator_->sync({worker("a"), run, {{0, {}}}}).keep_lease);
  EXPECT_EQ(ask("a").value().plan_run, "");
  EXPECT_EQ(runs().take_result(run).value().data, "abab");
}

TEST_F(PlanRunsTest, ALostWorkersRunGoesToAnotherButNotToAThird) {
  const uint64_t run = open(1);
  for (const char* id : {"a", "b"}) {
    EXPECT_EQ(ask(id).value().id, run);
    pass(20);
  }
  ask("c");
  EXPECT_THAT(error_of([&] { runs().take_result(run); }, ErrorKind::failed),
              HasSubstr("2 workers of"));
  runs().close(run);
  EXPECT_FALSE(coordinator_->sync({worker("c"), run}).keep_lease);
}

TEST_F(PlanRunsTest, ABoardWaitsUntilAnotherWorkerHasBuiltAllKernels) {
  (special_["a"] = worker("a")).compiling = Compiling::elsewhere;
  special_["x"] = {
      .id = "x", .program_versions = {kProgramVersion}, .builds_for = {Architecture::x86_64}};
  ask("x");
  open(20);
  for (const size_t count : {16, 4}) {
    EXPECT_FALSE(ask("a"));
    const Lease errand = ask("x").value();
    EXPECT_EQ(errand.entries.size(), count);
    SyncRequest request{worker("x"), errand.id};
    for (const Program* program : errand.programs()) request.binaries[program->id()] = {"code"};
    coordinator_->sync(request);
  }
  EXPECT_FALSE(ask("x"));
  EXPECT_EQ(ask("a").value().binaries.size(), 20);
}

}  // namespace
}  // namespace hone::test
