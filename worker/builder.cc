#include "worker/builder.h"

#include <atomic>
#include <future>

#include "base/clock.h"
#include "kernels/cpu/device_lock.h"
#include "worker/runner.h"

namespace hone {
namespace {

constexpr double kBuildSeconds = 120;

Build build_one(const Program& program, cpu::CompileCache& cache, const std::atomic<bool>& wanted) {
  if (program.backend != Backend::cpu) {
    return {{}, failure(Status::infeasible, "this worker runs only cpu Programs")};
  }
  const double deadline = steady_seconds() + kBuildSeconds;
  try {
    return {cache.build(program.code, [&] { return wanted && steady_seconds() < deadline; }),
            failure(Status::timeout, fmt::format("did not compile in {} s", kBuildSeconds))};
  } catch (const std::exception& error) {
    return {{}, failure(Status::compile_error, error.what())};
  }
}

}  // namespace

std::vector<Build> build_all(const std::vector<const Program*>& programs, cpu::CompileCache& cache,
                             int parallel, const KeepWaiting& keep_waiting) {
  cpu::DeviceLock lock;
  if (!lock.acquire(cpu::DeviceLock::Use::building, keep_waiting)) throw Recalled();
  std::vector<Build> builds(programs.size());
  std::atomic<size_t> next = 0;
  std::atomic<bool> wanted = true;
  std::vector<std::future<void>> threads(std::min<size_t>(parallel, programs.size()));
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < programs.size() && wanted; i = next++) {
        builds[i] = build_one(*programs[i], cache, wanted);
      }
    });
  }
  for (std::future<void>& thread : threads) {
    while (thread.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      if (wanted && !keep_waiting()) wanted = false;
    }
  }
  if (!wanted) throw Recalled();
  return builds;
}

}  // namespace hone
