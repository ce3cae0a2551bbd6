#include "kernels/gpu/launches.h"

#include <algorithm>

namespace hone::gpu {

Launch sliced(Launch launch, int64_t macs, const Target& target) {
  const int64_t most = traits_of(target).launch_macs * std::max(target.units, 1);
  if (most > 0 && macs > most) {
    launch.slice = std::min(launch.slice > 0 ? launch.slice : launch.grid[0],
                            ceil_div(launch.grid[0], ceil_div(macs, most)));
  }
  return launch;
}

Launch for_items(const std::string& entry, int64_t items, std::vector<std::string> arguments,
                 const Target& target) {
  constexpr int64_t kItemMacs = 256;  // A thread that packs or transforms costs at most so many.
  const int64_t threads = traits_of(target).group_threads;
  return sliced({entry, std::move(arguments), {ceil_div(items, threads)}, {threads}},
                items * kItemMacs, target);
}

void add_code(Program& program, const std::string& main_file, Constants constants,
              const Target& target, double reach) {
  constexpr int64_t kMostNarrow = 1 << 30;
  if (reach < kMostNarrow &&
      std::ranges::max(program.buffers, {}, &Buffer::bytes).bytes < kMostNarrow)
    constants["NARROW_INDEX"] = 1;
  const auto is_sliced = [](const Launch& launch) { return launch.slice > 0; };
  constants["SLICED"] =
      std::ranges::any_of(program.pack, is_sliced) || std::ranges::any_of(program.run, is_sliced);
  constants["ITEM_THREADS"] = traits_of(target).group_threads;
  program.code = code_of(main_file, std::move(constants), {target.isa});
}

Program single_launch(const Workload& workload, const Target& target, const std::string& main_file,
                      Constants constants, Launch launch, double reach) {
  // Each step loads a value, which takes as long as several multiply-adds.
  constexpr int64_t kMacsInAStep = 4;
  Program program{
      .backend = target.backend,
      .run = {sliced(std::move(launch), kMacsInAStep * workload.op().steps(workload), target)},
      .workload = workload};
  add_buffers(program, Regions().bytes(), Regions().bytes());
  add_code(program, main_file, std::move(constants), target, reach);
  return program;
}

}  // namespace hone::gpu
