// A machine's processors, sorted into kinds of core from what /proc and /sys say.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "kernels/cpu/arm_cores.h"
#include "schema/target.h"

namespace hone::cpu {

// This is where read_chip() looks. A test makes one up.
struct Machine {
  Path root = "/";
  Architecture architecture = Architecture::x86_64;
  std::vector<int> usable;                          // The logical processors that we may run on.
  std::function<bool(const std::string&)> reports;  // Tells whether all of them have a feature.
  int64_t l2_bytes = 0;                             // If the C library knows.
  // This is what the core itself says, for when the files are those of an emulator's host.
  ArmCore own_core;
};

// The usable cores of one kind.
struct Cluster {
  std::vector<int> processors;
  std::vector<Target> targets;  // One for each ISA, widest first, with a thread for each core.
};

struct Chip {
  std::vector<Cluster> clusters;  // The fastest first. Never empty.
  // A system on a chip, whose cores and GPU all share its memory and its heat.
  bool is_board = false;
  // On Arm, big and little cores may also work together. This has them all, the fastest first.
  std::optional<Cluster> all_cores;
};

Chip read_chip(const Machine& machine);

// Keeps the first of the logical processors on each core.
std::vector<int> one_on_each_core(const Machine& machine, const std::vector<int>& processors);

// Reads the numbers in a list such as "0-3,6".
std::vector<int> processors_in(const Path& file);

}  // namespace hone::cpu
