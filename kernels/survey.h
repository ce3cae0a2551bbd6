// What this machine can tune on, and why not.
#pragma once

#include <string>
#include <vector>

#include "kernels/compile_cache.h"
#include "kernels/runtime.h"

namespace hone {

struct Offer {
  Device device;
  std::vector<Target> targets;  // Widest ISA first.
  std::string toolchain;        // Empty for a CPU without a compiler.
};

struct Survey {
  std::vector<Offer> offers;
  std::vector<std::string> obstacles;  // Each starts with the back end or the target that it stops.
};

// Looks only at the back end that `target` means: one's name, a target's name, or empty for all. A
// CPU without a compiler is an offer and an obstacle, since another machine can build for it.
Survey survey(CompileCache& cache, const std::string& target = "");

// The offers that `choice` matches, narrowed to that target if it names one. Throws, with the
// obstacles, if there is none.
std::vector<Offer> offers_for(const TargetChoice& choice, CompileCache& cache);

}  // namespace hone
