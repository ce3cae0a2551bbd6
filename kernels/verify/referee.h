// Does the heavy part of a reference on the GPU that the kernels run on: the sums of products, and
// the comparisons after each run. For 4096 cubed, the host would take longer than a short job has.
//
// The host still applies the epilogue by the operator's definition, and repeats a sample of the
// sums.
#pragma once

#include "kernels/compile/compile_cache.h"
#include "kernels/runtime/executable.h"
#include "kernels/verify/device/tasks.h"
#include "schema/ops/product/sums.h"

namespace hone {

// Gives the Program to build for a Referee, if this kernel's device has one and its workload is
// large enough for that to pay.
std::optional<Program> referee_for(const Program& kernel);
// Builds that. Without a compiler, as without a referee, the result has no path.
Library build_referee(const Program& kernel, const Device& device, CompileCache& cache);

// It works in the device's default stream, and waits for that.
class Referee {
 public:
  static constexpr int64_t kBlockThreads = 256;

  Referee(const Device& device, const Path& binary);

  // Does what the function of this name does. Throws if the host's sample disagrees.
  void sum_products(const Windows& windows, const Factor& input, const Factor& weights,
                    const TakeSums& take) const;

  Memory keep(std::span<const std::byte> bytes) const;
  void restore(void* tensor, const Memory& kept, int64_t bytes) const;
  bool is_same(const void* tensor, const Memory& kept, int64_t bytes) const;
  Gaps gaps(DeviceArray output, DeviceArray expected, int64_t count, const Bounds& bounds) const;

 private:
  template <class Task>
  void run(const Executable& kernel, const Task& task) const;

  std::unique_ptr<Executable> summing_;
  std::unique_ptr<Executable> comparing_;
  Memory task_;
  Memory gaps_;
};

}  // namespace hone
