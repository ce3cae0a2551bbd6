// What the Programs of all GPU families have in common.
#pragma once

#include "kernels/compile/sources.h"
#include "kernels/gpu/traits.h"

namespace hone::gpu {

// A Program that has this constant takes tensors that are aligned only to their elements.
constexpr const char* kAnyAlignment = "ANY_ALIGNMENT";
// In a Program that has this one, the second half of a launch's arguments are the bytes to skip in
// the buffers of the first half. They are 0 but in a plan.
constexpr const char* kTakesSkips = "TAKES_SKIPS";

// Cuts a launch of so many multiply-adds into slices, if the target has a watchdog.
Launch sliced(Launch launch, int64_t macs, const Target& target);
// Gives a launch with a thread for each item, in blocks of ITEM_THREADS.
Launch for_items(const std::string& entry, int64_t items, std::vector<std::string> arguments,
                 const Target& target);

// Gives the Program its code, once it has its buffers and launches. `reach` is the largest offset
// that it computes beyond those within its buffers.
void add_code(Program& program, const std::string& main_file, Constants constants,
              const Target& target, double reach = 0);

// Gives the Program of one launch, which has no buffers of its own.
Program single_launch(const Workload& workload, const Target& target, const std::string& main_file,
                      Constants constants, Launch launch, double reach = 0);

}  // namespace hone::gpu
