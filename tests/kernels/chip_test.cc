#include "tests/support/boards.h"

namespace hone::test {
namespace {

std::vector<std::string> names(const cpu::Chip& chip) {
  std::vector<std::string> all;
  for (const cpu::Cluster& cluster : chip.clusters) {
    for (const Target& target : cluster.targets) all.push_back(target.name());
  }
  return all;
}

TEST(Chip, AnRk3399HasTwoKindsOfCoreAndTheBigOneComesFirst) {
  const cpu::Chip chip = cpu::read_chip(MadeUpBoard::rk3399().machine({"neon"}));
  EXPECT_TRUE(chip.is_board);
  EXPECT_THAT(names(chip), ElementsAre("rockchip-rk3399-cortex-a72-neon-2t",
                                       "rockchip-rk3399-cortex-a53-neon-4t"));
  EXPECT_THAT(chip.clusters[0].processors, ElementsAre(4, 5));
  EXPECT_THAT(chip.clusters[1].processors, ElementsAre(0, 1, 2, 3));
}

TEST(Chip, AnRk3588sTwoBigClustersAreOneKindWhetherOrNotItsKernelReportsTheDotProduct) {
  const MadeUpBoard board = MadeUpBoard::rk3588();
  for (const std::vector<std::string>& reported :
       {std::vector<std::string>{"neon", "dotprod"}, {"neon"}}) {
    const cpu::Chip chip = cpu::read_chip(board.machine(reported));
    EXPECT_THAT(
        names(chip),
        ElementsAre("rockchip-rk3588-cortex-a76-dotprod-4t", "rockchip-rk3588-cortex-a76-neon-4t",
                    "rockchip-rk3588-cortex-a55-dotprod-4t", "rockchip-rk3588-cortex-a55-neon-4t"));
    EXPECT_THAT(chip.clusters[0].processors, ElementsAre(4, 5, 6, 7));
  }
}

TEST(Chip, LeavesOutCoresThatAreOfflineOrNotOurs) {
  const MadeUpBoard board = MadeUpBoard::rk3588();
  board.write("sys/devices/system/cpu/online", "0-1,4,6-7");
  cpu::Machine machine = board.machine({"neon"});
  const cpu::Chip chip = cpu::read_chip(machine);
  EXPECT_THAT(chip.clusters[0].processors, ElementsAre(4, 6, 7));
  EXPECT_EQ(chip.clusters[1].targets[0].threads, 2);
  machine.usable = {0, 2};
  EXPECT_THAT(names(cpu::read_chip(machine)), ElementsAre("rockchip-rk3588-cortex-a55-dotprod-1t",
                                                          "rockchip-rk3588-cortex-a55-neon-1t"));
}

TEST(Chip, ThreeKindsEachGetOnlyWhatTheySurelyHave) {
  const MadeUpBoard board(
      "maker,soc", {{2, 0xd05, 0, 200, 1}, {2, 0xfff, 0, 1024, 1}, {1, 0xd0a, 2, 700, 1}}, "mali");
  board.write("sys/devices/system/cpu/cpu0/cache/index2/level", "2");
  board.write("sys/devices/system/cpu/cpu0/cache/index2/size", "512K");
  board.write("sys/devices/system/cpu/cpu0/cache/index2/shared_cpu_list", "0-1");
  const cpu::Chip chip = cpu::read_chip(board.machine({"neon"}));
  EXPECT_THAT(names(chip),
              ElementsAre("maker-soc-i41pfff-neon-2t", "maker-soc-cortex-a75-dotprod-1t",
                          "maker-soc-cortex-a75-neon-1t", "maker-soc-cortex-a55-neon-2t"));
  EXPECT_EQ(chip.clusters[2].targets[0].l2_bytes, 256 << 10);
}

TEST(Chip, AnEmulatedCoreNeverServesARealOne) {
  const MadeUpBoard board = MadeUpBoard::rk3399();
  cpu::Machine machine = board.machine({"neon"});
  machine.usable = {0, 1};
  machine.own_core = {0x41, 0xd03, 0};
  const Target real = cpu::read_chip(machine).clusters[0].targets[0];
  board.write("sys/devices/system/cpu/modalias", "cpu:type:x86,ven0002fam0019mod0011");
  const Target emulated = cpu::read_chip(machine).clusters[0].targets[0];
  EXPECT_EQ(emulated.name(), "rockchip-rk3399-cortex-a53-neon-emulated-2t");
  EXPECT_FALSE(emulated.serves(real));
  EXPECT_TRUE(matching_targets({real.name()}, {emulated}).empty());
}

TEST(Chip, AHybridX86HasTwoKindsOfCoreAndIsNoBoard) {
  const ScratchFolder root;
  std::string info;
  for (int number = 0; number < 4; ++number) {
    info += fmt::format("processor : {}\ncpu family : 6\nmodel : 151\nmodel name : Core(TM) i5\n\n",
                        number);
    const Path folder = root.path() / fmt::format("sys/devices/system/cpu/cpu{}", number);
    write_file(folder / "topology/thread_siblings_list",
               number < 2 ? "0-1" : std::to_string(number));
  }
  write_file(root.path() / "proc/cpuinfo", info);
  write_file(root.path() / "sys/devices/cpu_atom/cpus", "2-3\n");
  const cpu::Chip chip = cpu::read_chip(
      {root.path(), Architecture::x86_64, {0, 1, 2, 3}, [](auto&) { return false; }});
  EXPECT_FALSE(chip.is_board);
  EXPECT_THAT(names(chip),
              ElementsAre("core-i5-f6m151-portable-1t", "core-i5-f6m151-efficient-portable-2t"));
}

}  // namespace
}  // namespace hone::test
