#include "kernels/cuda/kernel.h"

#include <map>

#include "base/clock.h"
#include "kernels/cuda/executable.h"
#include "kernels/cuda/queue.h"
#include "kernels/cuda/vendor/call.h"
#include "kernels/runtime/guarded_buffers.h"

namespace hone::cuda {
namespace {

// Shorter runs are timed in batches, beside which an event's own delay costs nothing.
constexpr double kShortestSampleUs = 400;
constexpr int kLargestBatch = 100;

struct DeviceMemory {
  DeviceMemory(const Workload& workload, int gpu_number) : queue(gpu_number) {
    for (const Tensor& tensor : tensors_of(workload))
      tensors.try_emplace(tensor.role, queue, tensor.span_bytes());
  }

  // Writing twice its size leaves nothing else in L2.
  void flush_l2() {
    if (!filler) filler.emplace(queue, 2 * queue.gpu().target.l2_bytes);
    filler->reset(Placement::aligned);
  }

  // This is work that leaves nearly all of L2 as it is.
  void keep_busy() {
    constexpr int kFills = 32;
    if (!scrap) scrap.emplace(queue, 4);
    for (int i = 0; i < kFills; ++i) scrap->reset(Placement::aligned);
  }

  Queue queue;
  std::map<Role, DeviceBuffer> tensors;
  std::optional<DeviceBuffer> filler;
  std::optional<DeviceBuffer> scrap;
};

class GpuKernel : public Kernel {
 public:
  GpuKernel(const Program& program, const Path& cubin, DeviceMemory& memory)
      : memory_(memory),
        queue_(memory.queue),
        executable_(load_executable(program, cubin, queue_.gpu().number)),
        buffers_(program, memory.tensors, queue_) {
    if (!program.vendor.empty()) vendor_ = make_vendor_call(program, queue_, memory.tensors);
  }

  void prepare() override {
    graphs_.clear();
    buffers_.reset_own(Placement::aligned);
    addresses_ = buffers_.addresses();
    if (vendor_) vendor_->prepare();
    executable_->launch(Stage::pack, addresses_, queue_.stream());
    queue_.wait("packing the weights");
  }

  void run() override {
    enqueue_run();
    queue_.wait("running the kernel");
  }

  Samples take_samples(double seconds, Cache cache) override {
    const auto sample = [&](int runs) {
      restore();
      // Each keeps the GPU busy while the timed graph is being launched.
      if (cache == Cache::cold) {
        memory_.flush_l2();
      } else {
        is_repeatable() ? launch_graph(runs) : memory_.keep_busy();
      }
      return queue_.microseconds_of([&] { launch_graph(runs); }) / runs;
    };
    if (batch_ == 0) {
      restore();
      launch_graph(1);
      batch_ = std::min(is_repeatable() ? kLargestBatch : 1,
                        1 + static_cast<int>(kShortestSampleUs / sample(1)));
    }
    std::vector<double> samples;
    for (const double end = steady_seconds() + seconds;
         samples.empty() || steady_seconds() < end;) {
      samples.push_back(sample(cache == Cache::cold ? 1 : batch_));
    }
    return {samples};
  }

  std::string overrun_buffer() const override { return buffers_.overrun(); }

 private:
  void enqueue_run() const {
    if (vendor_) vendor_->enqueue();
    executable_->launch(Stage::run, addresses_, queue_.stream());
  }

  // A graph keeps the host's cost of each launch out of the time.
  void launch_graph(int runs) {
    if (!graphs_.contains(runs)) {
      graphs_.emplace(runs, capture(queue_.stream(), [&] {
                        for (int i = 0; i < runs; ++i) enqueue_run();
                      }));
    }
    check(driver().launch_graph(graphs_.at(runs).get(), queue_.stream()), "running the kernel");
  }

  DeviceMemory& memory_;
  const Queue& queue_;
  std::unique_ptr<Executable> executable_;
  GuardedBuffers<DeviceBuffer> buffers_;
  Addresses addresses_;
  std::unique_ptr<VendorCall> vendor_;
  std::map<int, Owned<GraphExec>> graphs_;  // The key is their number of runs.
  int batch_ = 0;
};

class GpuTensors : public Tensors {
 public:
  GpuTensors(const Workload& workload, int gpu_number)
      : Tensors(workload), memory_(std::make_unique<DeviceMemory>(workload, gpu_number)) {}

  std::unique_ptr<Kernel> make_kernel(const Program& program, const Path& binary) const override {
    return std::make_unique<GpuKernel>(program, binary, *memory_);
  }

  void* device_memory(Role role) const override { return memory_->tensors.at(role).address(); }

 private:
  void write_memory(Role role, const Bytes& bytes) override {
    memory_->tensors.at(role).write(bytes);
  }
  Bytes read_memory(Role role) const override { return memory_->tensors.at(role).read(); }
  void reset(Role role, Placement placement) override {
    memory_->tensors.at(role).reset(placement);
  }

  std::unique_ptr<DeviceMemory> memory_;
};

}  // namespace

std::unique_ptr<Tensors> make_tensors(const Workload& workload, int gpu_number) {
  return std::make_unique<GpuTensors>(workload, gpu_number);
}

}  // namespace hone::cuda
