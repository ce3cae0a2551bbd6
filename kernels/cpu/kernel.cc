#include "kernels/cpu/kernel.h"

#include <cmath>
#include <cstring>

#include "base/clock.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/run_delays.h"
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
// A turn goes on for this long, several of the scheduler's slices, to get an undisturbed sample.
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

}  // namespace

HostTensors::HostTensors(const Workload& workload) : Tensors(workload) {
  for (const Tensor& tensor : tensors_of(workload)) {
    buffers_.try_emplace(
        tensor.role, tensor.bytes(),
        is_argument(tensor.role) ? custom::kAlignment : element_bytes(tensor.element));
  }
}

void HostTensors::write(Role role, const Bytes& bytes) {
  const GuardedBuffer& buffer = buffers_.at(role);
  std::memcpy(buffer.data(), bytes.data(), buffer.size());
}

Bytes HostTensors::read(Role role) const {
  const GuardedBuffer& buffer = buffers_.at(role);
  return {buffer.data(), buffer.data() + buffer.size()};
}

std::unique_ptr<Kernel> HostTensors::load(const Program& program, const Path& binary) const {
  require_memory(program.bytes(Role::packed) + program.bytes(Role::workspace), "this config");
  return std::make_unique<HostKernel>(program, binary, buffers_);
}

HostKernel::HostKernel(const Program& program, const Path& library,
                       const std::map<Role, GuardedBuffer>& tensors)
    : module_(program, library) {
  for (const Buffer& buffer : program.buffers) {
    if (buffer.role == Role::packed || buffer.role == Role::workspace) {
      buffers_[buffer.name] = {buffer.role, &own_.emplace(buffer.name, buffer.bytes).first->second};
      continue;
    }
    const auto tensor = tensors.find(buffer.role);
    if (tensor == tensors.end() || std::ssize(tensor->second) != buffer.bytes) {
      fail("the Program's buffer {} does not fit its workload", buffer.name);
    }
    buffers_[buffer.name] = {buffer.role, &tensor->second};
  }
  pack_ = resolve(program.pack);
  run_ = resolve(program.run);
}

std::vector<HostKernel::Call> HostKernel::resolve(const std::vector<Launch>& launches) const {
  std::vector<Call> calls;
  for (const Launch& launch : launches) {
    Call& call = calls.emplace_back(Call{module_.entry(launch)});
    for (const std::string& argument : launch.arguments) {
      call.buffers.push_back(argument.empty() ? nullptr : buffers_.at(argument).buffer);
    }
  }
  return calls;
}

void HostKernel::prepare() {
  for (std::vector<Call>* calls : {&pack_, &run_}) {
    for (Call& each : *calls) {
      each.arguments.clear();
      for (const GuardedBuffer* buffer : each.buffers) {
        each.arguments.push_back(buffer == nullptr ? nullptr : buffer->data());
      }
    }
  }
  for (auto& [name, buffer] : own_) buffer.reset(Placement::aligned);
  call(pack_);
}

void HostKernel::release() {
  for (auto& [name, buffer] : own_) buffer.release();
}

double HostKernel::seconds_per_run(int runs, Cache cache) const {
  restore();
  if (cache == Cache::cold) evict_weights();
  const double start = steady_seconds();
  for (int i = 0; i < runs; ++i) call(run_);
  return (steady_seconds() - start) / runs;
}

// A sample during which a thread waited for its core is set aside and taken again.
Samples HostKernel::take_samples(double seconds, Cache cache) {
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

void HostKernel::evict_weights() const {
  for (const auto& [name, named] : buffers_) {
    if (named.role == Role::packed || named.role == Role::weights || is_argument(named.role))
      evict(*named.buffer);
  }
}

std::string HostKernel::overrun_buffer() const {
  for (const auto& [name, named] : buffers_) {
    if (!named.buffer->guards_are_intact()) return name;
  }
  return "";
}

}  // namespace hone::cpu
