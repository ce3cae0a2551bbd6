#include "kernels/opencl/kernel.h"

#include <cmath>
#include <map>

#include "base/clock.h"
#include "kernels/gpu/buffers.h"
#include "kernels/opencl/launch.h"
#include "kernels/opencl/queue.h"

namespace hone::opencl {
namespace {

// Shorter runs are timed in batches, beside which waking the device costs little.
constexpr double kShortestSample = 1e-3;
constexpr int kLargestBatch = 50;
constexpr double kLongRun = 0.02;  // Needs no warming.
constexpr double kMaliWatchdogSeconds = 0.1;
constexpr int64_t kLeastFlushBytes = 8 << 20;  // A chip's last cache is not the GPU's own.

struct Memory {
  Memory(const Workload& workload, int device_number) : queue(device_number) {
    for (const Tensor& tensor : tensors_of(workload))
      tensors.try_emplace(tensor.role, queue, tensor.bytes());
  }

  void flush_caches() {
    if (!filler)
      filler.emplace(queue, std::max(kLeastFlushBytes, 2 * queue.listing().target.l2_bytes));
    filler->reset(Placement::aligned);
  }

  Queue queue;
  double watchdog_seconds = HUGE_VAL;
  std::map<Role, DeviceBuffer> tensors;
  std::optional<DeviceBuffer> filler;
  Placement placement = Placement::aligned;  // Of the tensors.
};

// From the start of one to the end of the other; 0 if the driver does not say.
double seconds_between(const Owned<cl_event>& first, const Owned<cl_event>& last) {
  cl_ulong start = 0;
  cl_ulong end = 0;
  api().clGetEventProfilingInfo(first.get(), CL_PROFILING_COMMAND_START, 8, &start, nullptr);
  api().clGetEventProfilingInfo(last.get(), CL_PROFILING_COMMAND_END, 8, &end, nullptr);
  return start > 0 && end > start ? static_cast<double>(end - start) * 1e-9 : 0;
}

class DeviceKernel : public Kernel {
 public:
  DeviceKernel(const Program& program, const Path& binary, Memory& memory)
      : memory_(memory),
        queue_(memory.queue),
        program_(load_binary(queue_.context(), queue_.device(), read_file(binary, SIZE_MAX))),
        buffers_(program, memory.tensors, queue_) {
    for (const Launch& launch : program.pack) pack_.push_back({launch, resolve(launch)});
    for (const Launch& launch : program.run) run_.push_back({launch, resolve(launch)});
  }

  void prepare() override {
    buffers_.reset_own(memory_.placement);
    execute(pack_, 1);
  }

  void run() override { execute(run_, 1); }

  Samples take_samples(double seconds, Cache cache) override {
    int batch = 1;
    if (cache == Cache::warm) {
      restore();
      const double one_run = execute(run_, 1);
      if (one_run > kLongRun) return {.times_us = {one_run * 1e6}};
      if (is_repeatable())
        batch = 1 + static_cast<int>(std::min(kShortestSample / one_run, kLargestBatch - 1.0));
    }
    std::vector<double> samples;
    for (const double end = steady_seconds() + seconds;
         samples.empty() || steady_seconds() < end;) {
      restore();
      if (cache == Cache::cold) memory_.flush_caches();
      samples.push_back(execute(run_, batch) * 1e6 / batch);
    }
    return {samples};
  }

  std::string overrun_buffer() const override { return buffers_.overrun(); }

 private:
  struct Call {
    Launch launch;
    Owned<cl_kernel> kernel;
  };

  Owned<cl_kernel> resolve(const Launch& launch) const {
    return find_kernel(program_.get(), queue_.device(), launch);
  }

  void bind(const Call& call) const {
    std::vector<cl_mem> buffers;
    for (const std::string& name : call.launch.arguments)
      buffers.push_back(name.empty() ? nullptr : buffers_.at(name).get());
    set_arguments(call.kernel.get(), call.launch, buffers);
  }

  // Waits for them, and returns their seconds.
  double execute(const std::vector<Call>& calls, int times) const {
    for (const Call& call : calls) bind(call);
    Events events;
    const double start = steady_seconds();
    for (int i = 0; i < times; ++i) {
      for (const Call& call : calls) enqueue(queue_.get(), call.kernel.get(), call.launch, events);
    }
    cl_int status = api().clFinish(queue_.get());
    const double by_host = steady_seconds() - start;
    for (const Owned<cl_event>& event : events) {
      if (status == CL_COMPLETE) {
        api().clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                             nullptr);
      }
      if (status != CL_COMPLETE) {
        throw DeviceFault(fmt::format("a launch ended with {}: a fault, or the GPU's watchdog",
                                      status_name(status)));
      }
      const double seconds = std::min(seconds_between(event, event), by_host);
      if (seconds > memory_.watchdog_seconds) {
        fail("a launch took {:.3g} ms, and the GPU's watchdog may allow only {:.3g}", seconds * 1e3,
             memory_.watchdog_seconds * 1e3);
      }
    }
    return trusted_seconds(events.empty() ? 0 : seconds_between(events.front(), events.back()),
                           by_host);
  }

  Memory& memory_;
  const Queue& queue_;
  Owned<cl_program> program_;
  gpu::Buffers<DeviceBuffer> buffers_;
  std::vector<Call> pack_;
  std::vector<Call> run_;
};

class DeviceTensors : public Tensors {
 public:
  DeviceTensors(const Workload& workload, int device_number, std::optional<double> watchdog_seconds)
      : Tensors(workload), memory_(std::make_unique<Memory>(workload, device_number)) {
    memory_->watchdog_seconds = watchdog_seconds.value_or(
        is_mali(memory_->queue.listing().target) ? kMaliWatchdogSeconds : HUGE_VAL);
  }

  void write(Role role, const Bytes& bytes) override { memory_->tensors.at(role).write(bytes); }
  Bytes read(Role role) const override { return memory_->tensors.at(role).read(); }

  std::unique_ptr<Kernel> load(const Program& program, const Path& binary) const override {
    return std::make_unique<DeviceKernel>(program, binary, *memory_);
  }

 private:
  void reset(Role role, Placement placement) override {
    memory_->placement = placement;
    memory_->tensors.at(role).reset(placement);
  }

  std::unique_ptr<Memory> memory_;
};

}  // namespace

std::unique_ptr<Tensors> make_tensors(const Workload& workload, int device_number,
                                      std::optional<double> watchdog_seconds) {
  return std::make_unique<DeviceTensors>(workload, device_number, watchdog_seconds);
}

double trusted_seconds(double by_events, double by_host) {
  constexpr double kMostDelay = 5e-4;  // From the host to the device and back.
  const bool plausible =
      by_events > 0 && by_events <= 1.02 * by_host && by_events >= by_host / 2 - kMostDelay;
  return plausible ? by_events : by_host;
}

}  // namespace hone::opencl
