// Runs a compiled model's plan on the CPU. It needs only libc, and is compiled in the model's own
// folder, beside the headers that it includes.
#pragma once

#include "cpu/export/launcher.h"
#include "tables.h"

namespace hone_compiled {

struct Kernel {
  const hone_cpu::Entry* entries;
  const hone_launch::Step* launches;
  int first;
  int end;
};

// All that a run writes to is its caller's.
struct Engine;

// Starts the calling thread's helpers, so that not even its first run allocates.
static inline int start(const Build&, const Plan& plan, const char*, Engine**) {
  const hone_cpu::Entry nothing = [](void* const*, long, long) {};
  const auto tasks = static_cast<size_t>(plan.threads);
  const hone_launch::Step step = {"", {tasks, 1, 1}, {tasks, 1, 1}, 0, 0, 0, {}};
  hone_cpu::launch_steps(&nothing, &step, 0, 1, nullptr, nullptr);
  return kOk;
}

static inline void stop(Engine*) {}

static inline int run(const Build& build, const Plan& plan, const int64_t* dims, Bases bases,
                      const hone_threads* threads) {
  if (bases.workspace == nullptr || reinterpret_cast<uintptr_t>(bases.workspace) % kAlignment != 0)
    return kBadArgument;
  for (int i = 0; i < build.dim_count; ++i) {
    if (dims == nullptr || dims[i] < build.dims[i].least || dims[i] > build.dims[i].most)
      return kBadSize;
  }
  int64_t slots[kMostSlots];
  fill_slots(dims, build.dim_count, plan.formulas, plan.formula_count, slots);
  bases.slots = slots;
  for (const Step* step = plan.steps; step < plan.steps + plan.step_count; ++step) {
    const void* buffers[hone_launch::kMostArguments] = {};
    if (!place_buffers(plan, *step, bases, buffers)) return kBadArgument;
    if (!step->check.passes(buffers[step->indices], slots)) return kBadIndex;
    const Kernel& kernel = *step->kernel;
    hone_cpu::launch_steps(kernel.entries, kernel.launches, kernel.first, kernel.end, buffers,
                           threads);
  }
  return kOk;
}

}  // namespace hone_compiled
