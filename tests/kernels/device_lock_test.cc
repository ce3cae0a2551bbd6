#include "kernels/runtime/device_lock.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>

#include "base/clock.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using Use = DeviceLock::Use;

class DeviceQueue : public testing::Test {
 protected:
  bool is_free() const {
    return DeviceLock(file_).acquire(Use::timing, [] { return false; });
  }
  // Another process takes the cores, and keeps them until the test ends.
  void start_holder(const std::string& team = "strangers") {
    holder_ = fork();
    if (holder_ == 0) {
      end_with_parent(SIGKILL);
      DeviceLock::join_team(team);
      DeviceLock lock(file_);
      lock.acquire(Use::building, [] { return true; });
      write_file(folder_.path() / "held", "");
      while (true) pause();
    }
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(folder_.path() / "held"); }));
  }
  void TearDown() override {
    if (holder_ <= 0) return;
    kill(holder_, SIGKILL);
    waitpid(holder_, nullptr, 0);
    EXPECT_TRUE(is_free());
  }

  ScratchFolder folder_;
  Path file_ = folder_.path() / "lock";
  pid_t holder_ = 0;
};

TEST_F(DeviceQueue, ALiveHolderIsNamedAndWaitedFor) {
  start_holder();
  std::string awaited;
  double waited = 0;
  EXPECT_FALSE(DeviceLock(file_).acquire(
      Use::timing, [&] { return waited < 4; },
      [&](const std::string& what, double seconds) {
        awaited = what;
        waited += seconds;
      }));
  EXPECT_THAT(awaited, HasSubstr(fmt::format("process {} (hone-tests", holder_)));
}

TEST_F(DeviceQueue, AWaitForATeammateIsNotReported) {
  start_holder("one server");
  DeviceLock::join_team("one server");
  int polls = 0;
  int reports = 0;
  EXPECT_FALSE(DeviceLock(file_).acquire(
      Use::timing, [&] { return ++polls < 5; }, [&](const std::string&, double) { ++reports; }));
  EXPECT_EQ(reports, 0);
}

TEST_F(DeviceQueue, AStoppedHolderIsPassedUntilItGoesOn) {
  start_holder();
  kill(holder_, SIGSTOP);
  EXPECT_TRUE(eventually([&] { return is_free(); }));
  {
    DeviceLock passer(file_);
    ASSERT_TRUE(passer.acquire(Use::timing, [] { return false; }));
    EXPECT_FALSE(is_free());
  }
  kill(holder_, SIGCONT);
  EXPECT_TRUE(eventually([&] { return !is_free(); }));
}

TEST_F(DeviceQueue, RivalTimersNeverOverlap) {
  std::atomic<int> inside = 0;
  std::vector<std::future<void>> rivals(4);
  for (std::future<void>& rival : rivals) {
    rival = std::async(std::launch::async, [&] {
      for (int turn = 0; turn < 40; ++turn) {
        DeviceLock lock(file_);
        ASSERT_TRUE(lock.acquire(Use::timing, [] { return true; }));
        EXPECT_EQ(++inside, 1);
        sleep_seconds(0.001);
        --inside;
      }
    });
  }
  for (std::future<void>& rival : rivals) rival.get();
}

}  // namespace
}  // namespace hone::test
