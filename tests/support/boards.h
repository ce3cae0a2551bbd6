// Arm boards for tests: made-up /proc and /sys trees, and the real worker under an emulator.
#pragma once

#include "kernels/cpu/chip.h"
#include "tests/support/support.h"

namespace hone::test {

class MadeUpBoard {
 public:
  struct Cores {
    int count;
    unsigned part;
    unsigned variant;
    int capacity;
    int top_khz;
  };
  MadeUpBoard(const std::string& chip, const std::vector<Cores>& clusters, const std::string& gpu);

  // Four Cortex-A53 and two A72.
  static MadeUpBoard rk3399();
  // Four Cortex-A55, and two pairs of A76 that differ a little in their clocks.
  static MadeUpBoard rk3588();

  const Path& root() const { return folder_.path(); }
  void write(const std::string& file, const std::string& text) const;
  // With all its processors usable, and a kernel that reports these features.
  cpu::Machine machine(const std::vector<std::string>& features) const;

 private:
  ScratchFolder folder_;
  std::vector<int> processors_;
};

// The launcher in the unpacked board archive, or empty if that or qemu-aarch64 is missing.
std::optional<Path> board_worker();
constexpr const char* kNoBoardWorker =
    "this needs qemu-aarch64, and scripts/board-archive run first";

// While it lives, the board's worker runs as this `qemu-aarch64 -cpu`.
ScopedVariable emulate(const std::string& cpu);

// As a board would offer it.
Target arm_target(const std::string& isa, int threads = 2);

}  // namespace hone::test
