// What this machine can tune on, and why not.
#pragma once

#include <string>
#include <vector>

#include "kernels/compile/compile_cache.h"
#include "kernels/runtime/backend.h"

namespace hone {

// Gives the back end's devices, or none if it is unavailable.
std::vector<FoundDevice> devices_if_any(BackendId backend);
// Gives the host's targets, and those here of the back end that `choice` means.
std::vector<Target> local_targets(const TargetChoice& choice = {});
// Gives the device here that can run `program`, of the `preferred` target if there is one.
std::optional<Device> device_for(const Program& program, const Target& preferred = {});
// Tells whether this machine is a system on a chip.
bool is_board();

struct Offer {
  Device device;
  std::vector<Target> targets;  // The widest ISA comes first.
  std::string toolchain;        // It is empty for a CPU without a compiler.
};

struct Discovery {
  std::vector<Offer> offers;
  std::vector<std::string> obstacles;  // Each starts with the back end or the target that it stops.
};

// Looks only at the back end that `target` means: one's name, a target's name, or empty for all. A
// CPU without a compiler is an offer and an obstacle, since another machine can build for it.
Discovery discover_devices(CompileCache& cache, const std::string& target = "");

// Gives the offers that `choice` matches, narrowed to that target if it names one. Throws, with the
// obstacles, if there is none.
std::vector<Offer> offers_for(const TargetChoice& choice, CompileCache& cache);

}  // namespace hone
