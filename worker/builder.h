// Builds a lease's Programs, side by side and in the background.
#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <vector>

#include "kernels/compile/compile_cache.h"
#include "kernels/runtime/device_lock.h"
#include "schema/lease.h"

namespace hone {

struct Build {
  std::optional<Library> library;
  Outcome failure;  // Why there is none.
};

class Builder {
 public:
  // Starts on them in order. Those that are among `binaries` are not compiled again. The Programs,
  // the binaries and the cache must outlive this.
  Builder(std::vector<const Program*> programs, const Binaries& binaries, CompileCache& cache,
          int parallel, int device_number = 0);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  // Kills the compilers that still run.
  ~Builder() { wanted_ = false; }

  // Once for each Program. Throws Recalled if `keep_waiting` gives up.
  Build take(const Program* program, const KeepWaiting& keep_waiting);

 private:
  std::vector<const Program*> programs_;
  std::vector<std::promise<Build>> builds_;
  std::vector<std::future<Build>> results_;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> wanted_ = true;
  std::vector<std::future<void>> threads_;
};

// Carries out a `build_only` lease. Throws Recalled if `keep_waiting` gives up.
Binaries build_for_another(const Lease& lease, CompileCache& cache, int parallel,
                           const KeepWaiting& keep_waiting, const WaitObserver& observer);

}  // namespace hone
