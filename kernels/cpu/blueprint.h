// The host's side of device/entries.h: turns what a family says about its kernel into a Program,
// adding the sources, the buffers and the constants that all CPU families have in common.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/cpu/tiling.h"
#include "kernels/family.h"
#include "schema/program.h"

namespace hone::cpu {

struct Blueprint {
  std::string main_file;
  Tiling tiling;
  std::map<std::string, Constant> constants;  // The family's own.
  int64_t weight_floats = 0;                  // Once packed.
  int64_t scratch_floats = 0;                 // For each thread.
  bool packs_dynamic_weights = false;         // The family does so itself, in its scratch.
};

Program make_program(const Workload& workload, const Target& target, Blueprint blueprint);

// The `count` guesses with the fewest cycles.
std::vector<Guess> fastest(std::vector<Guess> guesses, size_t count);

}  // namespace hone::cpu
