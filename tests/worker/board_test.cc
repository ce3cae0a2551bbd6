// Heat and pinning, with made-up boards and kernels that really run.
#include "base/resources.h"
#include "tests/support/boards.h"
#include "tests/support/candidates.h"
#include "tests/support/kernel_checks.h"
#include "worker/evaluator.h"

namespace hone::test {
namespace {

constexpr const char* kCpuCooler = "sys/class/thermal/cooling_device1/cur_state";

TEST(Sensors, ReadEachDevicesOwnClockAndTheHottestZone) {
  const MadeUpBoard board = MadeUpBoard::rk3588();
  EXPECT_EQ(Sensors(board.root(), {0, 1, 2, 3}, false).conditions(),
            (Conditions{1800, 51, "schedutil"}));
  EXPECT_EQ(Sensors(board.root(), {4, 5, 6, 7}, false).conditions(),
            (Conditions{2352, 51, "schedutil"}));
  EXPECT_EQ(Sensors(board.root(), {}, true).conditions(), (Conditions{800, 51, "simple_ondemand"}));
  EXPECT_EQ(Sensors(board.root() / "nowhere", {0}, false).conditions(), Conditions{});
}

TEST(Sensors, SeeEveryWayToThrottleButNotAFanOrTheUsersLimit) {
  for (const auto make : {MadeUpBoard::rk3399, MadeUpBoard::rk3588}) {
    const MadeUpBoard board = make();
    const std::string limit = "sys/devices/system/cpu/cpu4/cpufreq/scaling_max_freq";
    const std::string firmware = "sys/devices/platform/soc/soc:firmware/get_throttled";
    board.write(limit, "1608000");
    board.write(firmware, "50000");
    board.write("sys/class/thermal/cooling_device0/cur_state", "3");
    Sensors sensors(board.root(), {4, 5}, false);
    for (const auto& [file, hot, cool] :
         {std::tuple<std::string, const char*, const char*>{kCpuCooler, "2", "0"},
          {"sys/class/thermal/cooling_device2/cur_state", "1", "0"},
          {limit, "1200000", "1608000"},
          {firmware, "e0008", "e0000"}}) {
      EXPECT_FALSE(sensors.is_throttled()) << file;
      board.write(file, hot);
      EXPECT_TRUE(sensors.is_throttled()) << file;
      board.write(file, cool);
    }
  }
}

TEST(BigAndLittleCores, AreOneTargetWhoseKernelsHaveSeveralTasksForEach) {
  const MadeUpBoard board = MadeUpBoard::rk3399();
  const cpu::Cluster all = cpu::read_chip(board.machine({"neon"})).all_cores.value();
  EXPECT_THAT(all.processors, testing::ElementsAre(4, 5, 0, 1, 2, 3));
  EXPECT_EQ(all.targets.at(0).name(), "rockchip-rk3399-cortex-a72-and-cortex-a53-neon-6t");

  Target here = local_targets()[0].with_threads(2);
  here.core = all.targets[0].core;
  for (const char* text : {"gemm m=96 n=96 k=256", "conv c=32 k=32 in=28x28 filter=3 pad=1",
                           "conv c=64 k=64 in=56x56 filter=3 pad=1 groups=64 dtype=u8s8"}) {
    const Catalog catalog(parse_workload(text), here);
    const Program program = catalog.generate(catalog.default_candidate());
    const Launch& widest = *std::ranges::max_element(program.run, {}, &Launch::grid);
    EXPECT_EQ(widest.group_threads(), 2) << text;
    EXPECT_GE(widest.grid.at(0), 4) << text;
    EXPECT_EQ(verified(program, kDefaultMaxError).reason, "") << text;
  }
}

class OnABoard : public testing::Test {
 protected:
  // The board cools whenever the worker has waited for a while, if `cools` is set.
  Outcome measure(const std::string& code, double patience_seconds, const Device& device = {}) {
    Evaluator evaluator(cache_, this_program().parent_path() / "hone-worker", 1, device,
                        Cooling({board_.root(), {4, 5}, false}, patience_seconds));
    Outcome outcome;
    int hot_polls = 0;
    evaluator.evaluate(
        {.entries = {candidate(code)}, .timing_seconds = 0.01, .timeout_seconds = 30},
        [&](const std::vector<Report>& reports) { outcome = reports.at(0).outcome; },
        [&] {
          // More than a race has, so only a wait ends the heat.
          hot_polls = word_in(board_.root() / kCpuCooler) == "0" ? 0 : hot_polls + 1;
          if (cools_ && hot_polls > 10) {
            board_.write(kCpuCooler, "0");
            ++waits_;
          }
          return true;
        });
    return outcome;
  }
  // Code that throttles the board when `condition` holds.
  std::string heats_if(const std::string& condition) const {
    return fmt::format(
        R"(if ({}) {{ int file = open("{}", 1); write(file, "4", 1); close(file); }})", condition,
        (board_.root() / kCpuCooler).string());
  }

  MadeUpBoard board_ = MadeUpBoard::rk3399();
  CompileCache cache_;
  bool cools_ = true;
  int waits_ = 0;
};

TEST_F(OnABoard, ATrialDuringWhichItThrottledIsRepeatedOnceItHasCooled) {
  const Outcome outcome = measure(heats_if("timed == 3"), 20);
  EXPECT_EQ(waits_, 1);
  EXPECT_TRUE(outcome.ok()) << outcome.reason;
  EXPECT_EQ(outcome.conditions,
            (Conditions{1800, 51, "schedutil", false, outcome.conditions.contended}));
}

TEST_F(OnABoard, AKernelThatAlwaysThrottlesItIsMarkedAfterThreeTries) {
  const Outcome outcome = measure(heats_if("timed > 0"), 20);
  EXPECT_EQ(waits_, 2);
  EXPECT_TRUE(outcome.ok() && outcome.conditions.throttled);
}

TEST_F(OnABoard, OneThatNeverRecoversStillGivesMarkedTrials) {
  cools_ = false;
  board_.write(kCpuCooler, "1");
  const Outcome outcome = measure("", 0.2);
  EXPECT_TRUE(outcome.ok() && outcome.conditions.throttled);
}

TEST_F(OnABoard, AKernelRunsOnItsClusterAlone) {
  const int last = usable_processors().back();
  if (last >= 64 || usable_processors().size() < 2) GTEST_SKIP() << "needs 2 to 64 processors";
  const std::string check = fmt::format(
      "unsigned long mask[16] = {{}}; sched_getaffinity(0, sizeof mask, mask);"
      "if (mask[0] != 1UL << {}) _exit(3);",
      last);
  EXPECT_EQ(measure(check, 1, {.processors = {last}}).reason, "");
  EXPECT_EQ(measure(check, 1).status, Status::crash);
  EXPECT_THAT(measure(check, 1, {.processors = {last, 1000}}).reason, HasSubstr("gone offline"));
}

}  // namespace
}  // namespace hone::test
