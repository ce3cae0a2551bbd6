#include "base/control_groups.h"

#include "tests/support/support.h"

namespace hone::test {
namespace {

class ControlGroups : public testing::Test {
 protected:
  void join(const std::string& lines) { write_file(root() / "proc/self/cgroup", lines); }
  void set(const std::string& file, const std::string& text) {
    write_file(root() / "sys/fs/cgroup" / file, text + "\n");
  }
  const Path& root() const { return folder_.path(); }

 private:
  ScratchFolder folder_;
};

TEST_F(ControlGroups, NoneSetsNoLimit) {
  EXPECT_EQ(group_core_quota(root()), INT_MAX);
  EXPECT_EQ(group_memory_limits(root()).total, INT64_MAX);
}

TEST_F(ControlGroups, Version1TakesTheTightestOfEachControllersOwnPath) {
  join("5:cpuset:/other\n4:memory:/slurm/job:7/step\n3:cpu,cpuacct:/batch/task\n0::/\n");
  for (const char* group : {"", "batch/", "batch/task/", "other/"})
    set(fmt::format("cpu/{}cpu.cfs_period_us", group), "100000");
  set("cpu/cpu.cfs_quota_us", "-1");
  set("cpu/batch/cpu.cfs_quota_us", "250000");
  set("cpu/batch/task/cpu.cfs_quota_us", "-1");
  set("cpu/other/cpu.cfs_quota_us", "100000");
  EXPECT_EQ(group_core_quota(root()), 3);

  set("memory/memory.limit_in_bytes", "9223372036854771712");
  set("memory/slurm/job:7/memory.limit_in_bytes", "8000");
  set("memory/slurm/job:7/memory.stat", "rss 1\ntotal_cache 900\ntotal_rss_huge 2\ntotal_rss 7000");
  set("memory/slurm/job:7/step/memory.limit_in_bytes", "4000");
  set("memory/slurm/job:7/step/memory.stat", "total_rss 500");
  EXPECT_EQ(group_memory_limits(root()).total, 4000);
  EXPECT_EQ(group_memory_limits(root()).available, 1000);
}

TEST_F(ControlGroups, Version1InAContainerHasItsOwnGroupAtTheTop) {
  join("4:memory:/docker/0123\n3:cpuacct,cpu:/docker/0123\n");
  set("cpu/cpu.cfs_quota_us", "50000");
  set("cpu/cpu.cfs_period_us", "100000");
  set("memory/memory.limit_in_bytes", "4096");
  EXPECT_EQ(group_core_quota(root()), 1);
  EXPECT_EQ(group_memory_limits(root()).available, 4096);
}

TEST_F(ControlGroups, Version2TakesTheTightestOnItsPath) {
  join("1:name=systemd:/other\n0::/pods/worker\n");
  set("other/cpu.max", "100000 100000");
  set("pods/cpu.max", "400000 100000");
  set("pods/worker/cpu.max", "max 100000");
  set("pods/memory.max", "max");
  set("pods/worker/memory.max", "4000");
  set("pods/worker/memory.stat", "anon 1500\nfile 2000\nanon_thp 7");
  EXPECT_EQ(group_core_quota(root()), 4);
  EXPECT_EQ(group_memory_limits(root()).total, 4000);
  EXPECT_EQ(group_memory_limits(root()).available, 2500);
}

}  // namespace
}  // namespace hone::test
