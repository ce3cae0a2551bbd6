#include "kernels/cpu/kernel.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/clock.h"
#include "base/resources.h"
#include "kernels/cpu/executable.h"
#include "kernels/cpu/guarded_buffer.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/run_delays.h"
#include "kernels/cpu/team.h"
#include "kernels/runtime/guarded_buffers.h"
#include "schema/custom/definition.h"

namespace hone::cpu {
namespace {

// Shorter runs are timed in batches, beside which reading the clock costs nothing.
constexpr double kShortestSample = 100e-6;

// Another kernel ran just before. Weights that fill much of L3 take a few runs to settle there, and
// a run longer than this is too long to notice.
constexpr int kWarmingRuns = 3;
constexpr double kLongRun = 0.02;

// Waking a thread is a short wait too, and belongs to the kernel's time.
constexpr double kLeastWait = 200e-6;
constexpr double kMostWaitShare = 0.1;
// A round goes on for this long, several of the scheduler's slices, to get an undisturbed sample.
constexpr double kPatienceSeconds = 0.03;

#if defined(__x86_64__)
// The plain instruction is ordered line by line, and so far slower.
[[gnu::target("clflushopt")]] void evict(const GuardedBuffer& buffer) {
  static const bool unordered = host_has("clflushopt");
  for (size_t at = 0; at < buffer.size(); at += 64) {
    if (unordered) {
      __builtin_ia32_clflushopt(buffer.data() + at);
    } else {
      __builtin_ia32_clflush(buffer.data() + at);
    }
  }
  __builtin_ia32_mfence();
}
#else
void evict(const GuardedBuffer& buffer) {
  for (size_t at = 0; at < buffer.size(); at += 64)
    __asm__ volatile("dc civac, %0" : : "r"(buffer.data() + at) : "memory");
  __asm__ volatile("dsb ish" : : : "memory");
}
#endif

std::vector<int>& timing_processors() {
  static std::vector<int> processors;
  return processors;
}

void pin_timed_thread(int thread) {
  const std::vector<int>& processors = timing_processors();
  try_to_pin_to({processors[thread % processors.size()]});
}

hone_threads timed_threads() {
  if (timing_processors().empty()) return hone_cpu::kOwnTeam;
  static hone_cpu::Team team(pin_timed_thread);
  return team.threads();
}

// The caller is pinned only while it times, since a custom kernel's OpenMP takes its places from
// it.
class PinnedCaller {
 public:
  explicit PinnedCaller(bool has_helpers) {
    if (!has_helpers || timing_processors().empty()) return;
    before_ = usable_processors();
    pin_timed_thread(0);
  }
  PinnedCaller(const PinnedCaller&) = delete;
  PinnedCaller& operator=(const PinnedCaller&) = delete;
  ~PinnedCaller() {
    if (!before_.empty()) try_to_pin_to(before_);
  }

 private:
  std::vector<int> before_;
};

class HostKernel : public Kernel {
 public:
  HostKernel(const Program& program, const Path& library,
             const std::map<Role, GuardedBuffer>& tensors)
      : executable_(load_executable(program, library)),
        buffers_(program, tensors),
        timed_sizes_(timed_sizes(ranges_of(program.workload))),
        has_helpers_(std::ranges::any_of(
            program.run, [](const Launch& launch) { return launch.group_threads() > 1; })) {}

  void prepare() override {
    buffers_.reset_own(Placement::aligned);
    addresses_ = buffers_.addresses();
    choose(sizes);
    executable_->launch(Stage::pack, addresses_, &threads_);
  }

  void run() override { executable_->launch(Stage::run, addresses_, &threads_); }

  Samples take_samples(double seconds, Cache cache) override;

  std::string overrun_buffer() const override { return buffers_.overrun(); }

  void release() override {
    for (auto& [role, buffer] : buffers_.own()) buffer.release();
  }

 private:
  double seconds_per_run(int runs, Cache cache = Cache::warm) {
    restore();
    double seconds = 0;
    for (const Shape& each : timed_sizes_) {
      choose(each);
      if (cache == Cache::cold) evict_weights();
      const double start = steady_seconds();
      for (int i = 0; i < runs; ++i) run();
      seconds += steady_seconds() - start;
    }
    return seconds / runs / static_cast<double>(timed_sizes_.size());
  }

  void choose(const Shape& chosen) const {
    std::ranges::copy(chosen, static_cast<int64_t*>(addresses_[Role::sizes]));
  }

  // Drops from the caches the weights that `run` reads, or all of a custom kernel's arrays.
  void evict_weights() const {
    for (const auto& [buffer, memory] : buffers_.all()) {
      if (buffer.role == Role::packed || buffer.role == Role::weights || is_argument(buffer.role))
        evict(*memory);
    }
  }

  std::unique_ptr<Executable> executable_;
  GuardedBuffers<GuardedBuffer> buffers_;
  std::vector<Shape> timed_sizes_;
  Addresses addresses_;
  hone_threads threads_ = timed_threads();
  bool has_helpers_;
};

// A sample during which a thread waited for its core is set aside and taken again.
Samples HostKernel::take_samples(double seconds, Cache cache) {
  const PinnedCaller pinned(has_helpers_);
  RunDelays delays;
  Samples clean;
  Samples disturbed{.disturbed = true};
  const auto keep = [&](double one_run, int runs) {
    const bool waited = delays.longest() > std::max(kLeastWait, kMostWaitShare * one_run * runs);
    (waited ? disturbed : clean).times_us.push_back(std::max(one_run * 1e6, 1e-4));
  };
  double one_run = HUGE_VAL;
  for (int i = 0; i < (cache == Cache::warm ? kWarmingRuns : 1); ++i) {
    one_run = std::min(one_run, seconds_per_run(1));
    if (cache == Cache::cold || one_run <= kLongRun) continue;
    keep(one_run, 1);
    if (!clean.times_us.empty()) return clean;
  }
  if (cache == Cache::warm && one_run > kLongRun) return disturbed;
  disturbed.times_us.clear();
  const int batch = cache == Cache::warm && is_repeatable()
                        ? 1 + static_cast<int>(kShortestSample / std::max(one_run, 1e-8))
                        : 1;
  delays.longest();
  const double end = steady_seconds() + seconds;
  do {
    keep(seconds_per_run(batch, cache), batch);
  } while (steady_seconds() < end + (clean.times_us.empty() ? kPatienceSeconds : 0));
  return clean.times_us.empty() ? disturbed : clean;
}

// A tensor with strides is read and written as a dense one. Its gaps keep their poison.
class HostTensors : public Tensors {
 public:
  explicit HostTensors(const Workload& workload) : Tensors(workload) {
    for (const Tensor& tensor : tensors_of(workload)) {
      buffers_.try_emplace(
          tensor.role, tensor.span_bytes(),
          is_argument(tensor.role) ? custom::kAlignment : element_bytes(tensor.element));
    }
  }

 private:
  std::unique_ptr<Kernel> make_kernel(const Program& program, const Path& binary) const override {
    require_memory(program.bytes(Role::packed) + program.bytes(Role::workspace), "this config");
    return std::make_unique<HostKernel>(program, binary, buffers_);
  }

  void reset(Role role, Placement placement) override { buffers_.at(role).reset(placement); }
  void write_memory(Role role, const Bytes& bytes) override {
    std::memcpy(host_memory(role), bytes.data(), buffers_.at(role).size());
  }
  Bytes read_memory(Role role) const override {
    return {host_memory(role), host_memory(role) + buffers_.at(role).size()};
  }
  std::byte* host_memory(Role role) const override { return buffers_.at(role).data(); }

  std::map<Role, GuardedBuffer> buffers_;
};

}  // namespace

std::unique_ptr<Tensors> make_tensors(const Workload& workload) {
  return std::make_unique<HostTensors>(workload);
}

std::shared_ptr<void> open_timed_threads() {
  struct Pinned {
    hone_threads threads = timed_threads();
    PinnedCaller caller{true};
  };
  const auto pinned = std::make_shared<Pinned>();
  return {pinned, &pinned->threads};
}

void pin_timed_threads(std::vector<int> processors) { timing_processors() = std::move(processors); }

}  // namespace hone::cpu
