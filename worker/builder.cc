#include "worker/builder.h"

#include <algorithm>

#include "base/clock.h"
#include "schema/machine_fault.h"
#include "worker/runner/runner.h"
#include "worker/runner/sandbox.h"

namespace hone {
namespace {

constexpr double kBuildSeconds = 120;

Build build_one(const Program& program, const Binaries& binaries, CompileCache& cache,
                int device_number, const std::atomic<bool>& wanted) {
  const double deadline = steady_seconds() + kBuildSeconds;
  try {
    if (const auto given = binaries.empty() ? binaries.end() : binaries.find(program.id());
        given != binaries.end()) {
      const Binary& binary = given->second;
      return binary.bytes.empty() ? Build{{}, binary.failure} : Build{cache.adopt(binary.bytes)};
    }
    if (program.workload.custom() != nullptr) confine_compilers();
    return {cache.build(
                program, [&] { return wanted && steady_seconds() < deadline; }, device_number),
            failure(Status::timeout, fmt::format("did not compile in {} s", kBuildSeconds))};
  } catch (const CompileError& error) {
    return {{}, failure(Status::compile_error, error.what())};
  } catch (const std::exception& error) {
    return {{}, machine_fault(error.what())};
  }
}

// A fault may pass, as when a compiler was killed while others took the memory.
Build build_with_retry(const Program& program, const Binaries& binaries, CompileCache& cache,
                       int device_number, const std::atomic<bool>& wanted) {
  Build build = build_one(program, binaries, cache, device_number, wanted);
  if (!is_machine_fault(build.failure)) return build;
  return build_one(program, binaries, cache, device_number, wanted);
}

}  // namespace

Builder::Builder(std::vector<const Program*> programs, const Binaries& binaries,
                 CompileCache& cache, int parallel, int device_number)
    : programs_(std::move(programs)),
      builds_(programs_.size()),
      threads_(std::min<size_t>(parallel, programs_.size())) {
  for (std::promise<Build>& build : builds_) results_.push_back(build.get_future());
  for (std::future<void>& thread : threads_) {
    thread = std::async(std::launch::async, [this, &binaries, &cache, device_number] {
      for (size_t i = next_++; i < programs_.size() && wanted_; i = next_++)
        builds_[i].set_value(
            build_with_retry(*programs_[i], binaries, cache, device_number, wanted_));
    });
  }
}

Build Builder::take(const Program* program, const KeepWaiting& keep_waiting) {
  std::future<Build>& result =
      results_.at(std::find(programs_.begin(), programs_.end(), program) - programs_.begin());
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (!keep_waiting()) throw Recalled();
  }
  return result.get();
}

Binaries build_for_another(const Lease& lease, CompileCache& cache, int parallel,
                           const KeepWaiting& keep_waiting, const WaitObserver& observer) {
  DeviceLock cores;
  if (!cores.acquire(DeviceLock::Use::building, keep_waiting, observer)) throw Recalled();
  Builder builder(lease.programs(), lease.binaries, cache, parallel);
  Binaries binaries;
  for (const Program* program : lease.programs()) {
    const Build build = builder.take(program, keep_waiting);
    binaries[program->id()] = {build.library ? read_file(build.library->path, SIZE_MAX) : "",
                               cache.compiler_for(*program).version(), build.failure};
  }
  return binaries;
}

}  // namespace hone
