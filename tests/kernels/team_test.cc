#include "kernels/cpu/team.h"

#include <sys/wait.h>

#include <atomic>
#include <cfenv>
#include <set>
#include <thread>

#include "tests/support/support.h"

namespace hone::test {
namespace {

// Each task counts its calls, and notes how its thread rounds.
struct TaskLog {
  explicit TaskLog(size_t tasks) : calls(tasks), rounding(tasks) {}

  void run(size_t threads, const hone_threads& pool) {
    const auto entry = [](void* const* arguments, long task, long thread) {
      TaskLog& log = *static_cast<TaskLog*>(arguments[0]);
      log.shared_a_number = log.shared_a_number || log.is_busy.at(thread).exchange(true);
      ++log.started;
      while (log.started < log.together) std::this_thread::yield();
      ++log.calls[task];
      log.rounding[task] = static_cast<int>(hone_cpu::float_control());
      log.is_busy.at(thread) = false;
    };
    const hone_launch::Step step{"", {calls.size(), 1, 1}, {threads, 1, 1}, 0, 0, 1, {{0}}};
    const void* self = this;
    started = 0;
    hone_cpu::launch(entry, step, &self, pool);
  }

  std::vector<int> calls;
  std::vector<int> rounding;
  int together =
      0;  // So many tasks wait for each other, which forces as many threads to take part.
  std::atomic<int> started = 0;
  std::array<std::atomic<bool>, 8> is_busy{};
  std::atomic<bool> shared_a_number = false;
};

TEST(Team, RunsEveryTaskOnceWhateverTheNumbersOfTasksAndThreads) {
  for (const size_t threads : {2, 8, 1, 3}) {
    for (const size_t tasks : {1, 2, 3, 7, 100}) {
      TaskLog log(tasks);
      for (int i = 0; i < 300; ++i) log.run(threads, hone_cpu::kOwnTeam);
      EXPECT_THAT(log.calls, testing::Each(300)) << tasks << " tasks on " << threads;
      EXPECT_FALSE(log.shared_a_number);
    }
  }
}

TEST(Team, DoesNotWaitForAHelperThatHasNoCore) {
  static std::atomic<bool> may_start = false;
  hone_cpu::Team team([](int) { may_start.wait(false); });
  TaskLog log(4);
  log.run(4, team.threads());
  EXPECT_THAT(log.calls, testing::Each(1));
  may_start = true;
  may_start.notify_all();
}

TEST(Team, WakesHelpersThatHaveFallenAsleep) {
  TaskLog log(3);
  log.together = 3;
  for (int i = 0; i < 3; ++i) {
    log.run(3, hone_cpu::kOwnTeam);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EXPECT_THAT(log.calls, testing::Each(3));
}

TEST(Team, HelpersRoundAsTheirCallerDoes) {
  TaskLog log(2);
  log.together = 2;
  std::set<int> modes;
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    log.run(2, hone_cpu::kOwnTeam);
    EXPECT_EQ(log.rounding[0], log.rounding[1]);
    modes.insert(log.rounding[1]);
  }
  EXPECT_EQ(modes.size(), 2);
}

TEST(Team, AForkedChildGetsHelpersOfItsOwn) {
  TaskLog log(2);
  log.together = 2;
  log.run(2, hone_cpu::kOwnTeam);
  const pid_t child = fork();
  if (child == 0) alarm(60);
  log.run(2, hone_cpu::kOwnTeam);
  if (child == 0) _exit(log.calls == std::vector{2, 2} ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Team, EndsWithTheThreadThatCalled) {
  const auto threads = [] { return entries_of("/proc/self/task").size(); };
  const size_t before = threads();
  std::thread([&] {
    TaskLog(4).run(4, hone_cpu::kOwnTeam);
    EXPECT_EQ(threads(), before + 4);
  }).join();
  EXPECT_TRUE(eventually([&] { return threads() == before; }));
}

}  // namespace

}  // namespace hone::test
