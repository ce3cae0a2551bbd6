// Faulty candidates, really compiled and really run in a runner.
#include "worker/evaluator.h"

#include <thread>

#include "base/resources.h"
#include "kernels/runtime/device_lock.h"
#include "tests/support/candidates.h"
#include "tests/support/support.h"
#include "worker/timing/rounds.h"
#include "worker/timing/steal.h"

namespace hone::test {
namespace {

class EvaluatorTest : public testing::Test {
 protected:
  std::vector<Outcome> evaluate(
      const Lease& lease, const KeepWaiting& keep_waiting = [] { return true; }) {
    std::vector<Outcome> outcomes;
    const auto collect = [&](const std::vector<Report>& reports) {
      for (const Report& report : reports) {
        EXPECT_EQ(report.entry, outcomes.size());
        outcomes.push_back(report.outcome);
      }
    };
    evaluator_.evaluate(lease, collect, keep_waiting);
    return outcomes;
  }

  Lease lease_{.yardstick = candidate("").program, .timing_seconds = 0.01, .timeout_seconds = 3};
  CompileCache cache_;
  Evaluator evaluator_{cache_, this_program().parent_path() / "hone-worker", 2};
};

struct Fault {
  const char* name;
  const char* code;
  Status status;
  const char* reason;
};

class FaultTest : public EvaluatorTest, public testing::WithParamInterface<Fault> {};

TEST_P(FaultTest, GetsItsOutcomeAndTheNextCandidatePasses) {
  lease_.entries = {candidate(GetParam().code), candidate(";")};
  const std::vector<Outcome> outcomes = evaluate(lease_);
  ASSERT_EQ(outcomes.size(), 2);
  EXPECT_EQ(name(outcomes[0].status), name(GetParam().status));
  EXPECT_THAT(outcomes[0].reason, HasSubstr(GetParam().reason));
  EXPECT_TRUE(outcomes[1].ok()) << outcomes[1].reason;
  EXPECT_GT(outcomes[1].time_us, 0);
  EXPECT_TRUE(outcomes[1].yardstick_us > 0 || outcomes[1].conditions.contended);
  EXPECT_LT(outcomes[1].error.value(), 1e-6);
}

INSTANTIATE_TEST_SUITE_P(
    Candidate, FaultTest,
    testing::Values(
        Fault{"segfault", "*(volatile int*)8 = 1;", Status::crash, "signal 11"},
        Fault{"endless_loop", "for (;;) out[0] = 0;", Status::timeout, "did not finish in 3 s"},
        Fault{"exit", "_exit(0);", Status::crash, "exited with status 0"},
        Fault{"killed_from_outside", "raise(9);", Status::infeasible, "signal 9"},
        Fault{"write_after", "out[16] = 1;", Status::wrong_result,
              "out of bounds, beside its out buffer"},
        Fault{"write_before", "out[-1] = 1;", Status::wrong_result, "out of bounds"},
        Fault{"write_far", "out[50000] = 1;", Status::crash, "signal 11"},
        Fault{"unused_read_after", "(void)((volatile float*)a)[16];", Status::crash, "signal 11"},
        Fault{"unwritten", "out[5] = unwritten;", Status::wrong_result,
              "element 5 of 16 was left unwritten"},
        Fault{"nan", "out[3] = __builtin_nanf(\"\");", Status::wrong_result,
              "element 3 of 16 is NaN"},
        Fault{"wrong_value", "out[9] = out[9] + 0.01f;", Status::wrong_result, "element 9"},
        Fault{"changed_input", "a[0] = 9;", Status::wrong_result, "changed its input"},
        Fault{"unrepeatable", "out[0] = out[0] * (1 + calls * 3e-7f);", Status::wrong_result,
              "second run"},
        Fault{"wrong_when_timed", "if (timed > 2) out[2] = 99;", Status::wrong_result, "element 2"},
        Fault{"syntax_error", "nonsense", Status::compile_error, "nonsense"}),
    [](const auto& each) { return each.param.name; });

TEST_F(EvaluatorTest, FinalsGoOnWithoutAnEntrantThatCrashesInThem) {
  lease_.phase = Phase::final;
  lease_.yardstick.reset();
  lease_.entries = {candidate(""), candidate("if (timed > 2) __builtin_trap();"), candidate(";")};
  const std::vector<Outcome> outcomes = evaluate(lease_);
  ASSERT_EQ(outcomes.size(), 3);
  EXPECT_EQ(outcomes[1].status, Status::crash);
  EXPECT_TRUE(outcomes[0].ok() && outcomes[2].ok());
}

// On a busy machine that one round is repeated.
TEST_F(EvaluatorTest, AClearlySlowCandidateGetsOneRound) {
  lease_.entries = {candidate("if (timed > 0) usleep(300000); if (timed > 2) __builtin_trap();")};
  EXPECT_EQ(evaluate(lease_).at(0).status, Status::crash);
  lease_.too_slow = 2;
  const Outcome outcome = evaluate(lease_).at(0);
  EXPECT_TRUE(outcome.ok()) << outcome.reason;
  EXPECT_GE(outcome.time_us, 300000);
}

TEST_F(EvaluatorTest, ALargeOutputIsCheckedOnceInASearchAndFullyInTheFinals) {
  constexpr int64_t kRows = 40000;
  lease_.yardstick.reset();
  lease_.entries = {candidate("out[9] = out[9] + 1;", kRows),
                    candidate("if ((long)out % 64 != 0) out[9] = out[9] + 1;", kRows)};
  const std::vector<Outcome> search = evaluate(lease_);
  EXPECT_EQ(search.at(0).status, Status::wrong_result);
  EXPECT_EQ(search.at(1).status, Status::ok);
  lease_.phase = Phase::final;
  EXPECT_EQ(evaluate(lease_).at(1).status, Status::wrong_result);
}

TEST_F(EvaluatorTest, ABrokenYardstickIsNotBlamedOnTheCandidate) {
  lease_.yardstick = candidate("__builtin_trap();").program;
  lease_.entries = {candidate("")};
  const Outcome outcome = evaluate(lease_).at(0);
  EXPECT_TRUE(outcome.ok()) << outcome.reason;
  EXPECT_EQ(outcome.yardstick_us, 0);
}

TEST_F(EvaluatorTest, AConfigThatNoMemoryHoldsIsInfeasible) {
  lease_.entries = {candidate("")};
  lease_.entries[0].program.buffers.push_back({"huge", Role::workspace, int64_t{1} << 50});
  const Outcome outcome = evaluate(lease_).at(0);
  EXPECT_EQ(outcome.status, Status::infeasible);
  EXPECT_THAT(outcome.reason, HasSubstr("MiB of memory"));
}

TEST_F(EvaluatorTest, ARecallEndsAHangWithoutAReport) {
  const ScratchFolder folder;
  const Path flag = folder.path() / "running";
  lease_.timeout_seconds = 1000;
  lease_.entries = {
      candidate(fmt::format("mkdir(\"{}\", 0700); for (;;) out[0] = 0;", flag.string()))};
  lease_.entries[0].program.code.files.edit()["a.cc"].insert(0, "#include <sys/stat.h>\n");
  EXPECT_TRUE(evaluate(lease_, [&] { return !std::filesystem::exists(flag); }).empty());
  lease_.entries = {candidate("")};
  EXPECT_TRUE(evaluate(lease_).at(0).ok());
}

// Its runs are longer than the scheduler's slices, so none can slip between them.
TEST_F(EvaluatorTest, AKernelThatSharesItsCoreIsLabelledContended) {
  if (!read_if_present("/proc/self/schedstat")) GTEST_SKIP() << "this Linux counts no run delays";
  const std::vector<int> core = {usable_processors()[0]};
  const std::jthread neighbour([&](const std::stop_token& stop) {
    pin_to(core);
    while (!stop.stop_requested()) {
    }
  });
  Evaluator crowded(cache_, this_program().parent_path() / "hone-worker", 2, {.processors = core});
  lease_.yardstick.reset();
  lease_.timeout_seconds = 60;
  lease_.entries = {
      candidate("for (volatile int i = 0; timed > 0 && i < 100000000; i = i + 1) {}")};
  Outcome outcome;
  crowded.evaluate(
      lease_, [&](const std::vector<Report>& reports) { outcome = reports.at(0).outcome; },
      [] { return true; });
  EXPECT_TRUE(outcome.ok()) << outcome.reason;
  EXPECT_TRUE(outcome.conditions.contended);
}

TEST_F(EvaluatorTest, UnevenSamplesAreLabelledContended) {
  lease_.yardstick.reset();
  lease_.entries = {candidate("if (timed > 0) usleep(timed % 3 == 0 ? 200000 : 21000);")};
  EXPECT_TRUE(evaluate(lease_).at(0).conditions.contended);
}

TEST_F(EvaluatorTest, KernelsWhoseBuffersDoNotFitTogetherPackAgainForEachTurn) {
  constexpr int64_t kRows = 1 << 20;
  lease_.phase = Phase::final;
  lease_.yardstick.reset();
  lease_.timeout_seconds = 60;
  for (const char* mark : {"", ";"}) {
    // A released buffer reads as zeros, and a prepared one as poison.
    lease_.entries.push_back(
        candidate(fmt::format("if (*(int*)arguments[3] == 0) out[0] = 99; {}", mark), kRows));
    Program& program = lease_.entries.back().program;
    program.buffers.push_back({"scratch", Role::workspace, 20 << 20});
    program.run[0].arguments.emplace_back("scratch");
  }
  for (const Outcome& outcome : evaluate(lease_)) EXPECT_TRUE(outcome.ok()) << outcome.reason;
}

TEST(Steal, CountsOnceItIsAQuarterOfTheTime) {
  const ProcessorTime before = ProcessorTime::parse("cpu  100 0 50 900 0 0 0 10 0 0\ncpu0 1 2 3");
  const auto starves = [&](int user, int stolen) {
    return ProcessorTime::parse(
               fmt::format("cpu  {} 0 50 900 0 0 0 {} 0 0", 100 + user, 10 + stolen))
        .was_starved_since(before);
  };
  EXPECT_TRUE(starves(60, 40));
  EXPECT_FALSE(starves(90, 10));
  EXPECT_FALSE(starves(0, 1));
}

TEST(Rounds, DriftThatHitsAWholeRoundCancelsOut) {
  // The second kernel takes 10% longer, but its turn in round 3 came after the host sped up.
  const std::vector<Timing> timings =
      summarise({{{200}, {200}, {200}, {100}, {100}}, {{220}, {220}, {110}, {110}, {110}}});
  EXPECT_NEAR(timings[1].time_us / timings[0].time_us, 1.1, 1e-9);
}

TEST(Rounds, UncertaintyComesFromChanceAndFromBeingDisturbedMore) {
  const auto uncertainty = [](const RoundSamples& turns) {
    return summarise({RoundSamples(turns.size(), {100, 100, 100}), turns})[1].uncertainty;
  };
  EXPECT_NEAR(uncertainty(RoundSamples(9, {110, 110, 110})), 0, 1e-9);
  EXPECT_GT(uncertainty({{90}, {130}, {100}, {120}, {110}}), 0.02);
  EXPECT_GT(uncertainty(RoundSamples(9, {90, 130, 130})), 0.05);
}

TEST(DeviceLockTest, BuildersShareAndATimerIsAlone) {
  const ScratchFolder folder;
  const Path file = folder.path() / "lock";
  const auto gets = [&](DeviceLock::Use use) {
    return DeviceLock(file).acquire(use, [] { return false; });
  };
  for (const DeviceLock::Use held : {DeviceLock::Use::building, DeviceLock::Use::timing}) {
    DeviceLock lock(file);
    ASSERT_TRUE(lock.acquire(held, [] { return false; }));
    EXPECT_EQ(gets(DeviceLock::Use::building), held == DeviceLock::Use::building);
    EXPECT_FALSE(gets(DeviceLock::Use::timing));
  }
  EXPECT_TRUE(gets(DeviceLock::Use::timing));
}

}  // namespace
}  // namespace hone::test
