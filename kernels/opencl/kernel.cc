#include "kernels/opencl/kernel.h"

#include <cmath>
#include <map>

#include "base/clock.h"
#include "kernels/opencl/executable.h"
#include "kernels/opencl/queue.h"
#include "kernels/runtime/guarded_buffers.h"

namespace hone::opencl {
namespace {

// Shorter runs are timed in batches, beside which waking the device costs little.
constexpr double kShortestSample = 1e-3;
constexpr int kLargestBatch = 50;
constexpr double kLongRun = 0.02;  // Such a run needs no warming.
constexpr double kMaliWatchdogSeconds = 0.1;
constexpr int64_t kLeastFlushBytes = 8 << 20;  // A chip's last cache is not the GPU's own.

struct DeviceMemory {
  DeviceMemory(const Workload& workload, int device_number) : queue(device_number) {
    for (const Tensor& tensor : tensors_of(workload))
      tensors.try_emplace(tensor.role, queue, tensor.span_bytes());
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
  Placement placement = Placement::aligned;  // This is where the tensors now are.
};

// Counts from the start of one to the end of the other, or gives 0 if the driver does not say.
double seconds_between(const Owned<cl_event>& first, const Owned<cl_event>& last) {
  cl_ulong start = 0;
  cl_ulong end = 0;
  api().clGetEventProfilingInfo(first.get(), CL_PROFILING_COMMAND_START, 8, &start, nullptr);
  api().clGetEventProfilingInfo(last.get(), CL_PROFILING_COMMAND_END, 8, &end, nullptr);
  return start > 0 && end > start ? static_cast<double>(end - start) * 1e-9 : 0;
}

class DeviceKernel : public Kernel {
 public:
  DeviceKernel(const Program& program, const Path& binary, DeviceMemory& memory)
      : memory_(memory),
        queue_(memory.queue),
        executable_(program, binary, queue_.listing().number, queue_.get()),
        buffers_(program, memory.tensors, queue_) {}

  void prepare() override {
    buffers_.reset_own(memory_.placement);
    execute(Stage::pack, 1);
  }

  void run() override { execute(Stage::run, 1); }

  Samples take_samples(double seconds, Cache cache) override {
    int batch = 1;
    if (cache == Cache::warm) {
      restore();
      const double one_run = execute(Stage::run, 1);
      if (one_run > kLongRun) return {.times_us = {one_run * 1e6}};
      if (is_repeatable())
        batch = 1 + static_cast<int>(std::min(kShortestSample / one_run, kLargestBatch - 1.0));
    }
    std::vector<double> samples;
    for (const double end = steady_seconds() + seconds;
         samples.empty() || steady_seconds() < end;) {
      restore();
      if (cache == Cache::cold) memory_.flush_caches();
      samples.push_back(execute(Stage::run, batch) * 1e6 / batch);
    }
    return {samples};
  }

  std::string overrun_buffer() const override { return buffers_.overrun(); }

 private:
  // Waits for the launches, and returns their seconds.
  double execute(Stage stage, int times) const {
    // Verifying another kernel on the same tensors gives each a new cl_mem.
    const Addresses addresses = buffers_.addresses();
    Events events;
    const double start = steady_seconds();
    for (int i = 0; i < times; ++i) executable_.launch(stage, addresses, queue_.get(), &events);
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

  DeviceMemory& memory_;
  const Queue& queue_;
  OpenClExecutable executable_;
  GuardedBuffers<DeviceBuffer> buffers_;
};

class DeviceTensors : public Tensors {
 public:
  DeviceTensors(const Workload& workload, int device_number, std::optional<double> watchdog_seconds)
      : Tensors(workload), memory_(std::make_unique<DeviceMemory>(workload, device_number)) {
    memory_->watchdog_seconds = watchdog_seconds.value_or(
        is_mali(memory_->queue.listing().target) ? kMaliWatchdogSeconds : HUGE_VAL);
  }

  std::unique_ptr<Kernel> make_kernel(const Program& program, const Path& binary) const override {
    return std::make_unique<DeviceKernel>(program, binary, *memory_);
  }

 private:
  void write_memory(Role role, const Bytes& bytes) override {
    memory_->tensors.at(role).write(bytes);
  }
  Bytes read_memory(Role role) const override { return memory_->tensors.at(role).read(); }
  void reset(Role role, Placement placement) override {
    memory_->placement = placement;
    memory_->tensors.at(role).reset(placement);
  }

  std::unique_ptr<DeviceMemory> memory_;
};

}  // namespace

std::unique_ptr<Tensors> make_tensors(const Workload& workload, int device_number,
                                      std::optional<double> watchdog_seconds) {
  return std::make_unique<DeviceTensors>(workload, device_number, watchdog_seconds);
}

double trusted_seconds(double by_events, double by_host) {
  constexpr double kMostDelay = 5e-4;  // This covers the way from the host to the device and back.
  const bool plausible =
      by_events > 0 && by_events <= 1.02 * by_host && by_events >= by_host / 2 - kMostDelay;
  return plausible ? by_events : by_host;
}

}  // namespace hone::opencl
