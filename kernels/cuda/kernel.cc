#include "kernels/cuda/kernel.h"

#include <map>

#include "base/clock.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/queue.h"
#include "kernels/cuda/vendor/call.h"
#include "kernels/gpu/buffers.h"

namespace hone::cuda {
namespace {

// Shorter runs are timed in batches, beside which an event's own delay costs nothing.
constexpr double kShortestSampleUs = 400;
constexpr int kLargestBatch = 100;

struct Memory {
  Memory(const Workload& workload, int gpu_number) : queue(gpu_number) {
    for (const Tensor& tensor : tensors_of(workload))
      tensors.try_emplace(tensor.role, queue, tensor.bytes());
  }

  // Writing twice its size leaves nothing else in L2.
  void flush_l2() {
    if (!filler) filler.emplace(queue, 2 * queue.gpu().target.l2_bytes);
    filler->reset(Placement::aligned);
  }

  // With work that leaves nearly all of L2 as it is.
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
  GpuKernel(const Program& program, const Path& cubin, Memory& memory)
      : memory_(memory),
        queue_(memory.queue),
        cubin_(cubin),
        symbols_(program.symbols()),
        buffers_(program, memory.tensors, queue_) {
    for (const Launch& launch : program.pack) pack_.push_back({launch, resolve(launch)});
    for (const Launch& launch : program.run) run_.push_back({launch, resolve(launch)});
    if (!program.vendor.empty()) vendor_ = make_vendor_call(program, queue_, memory.tensors);
  }

  void prepare() override {
    graphs_.clear();
    buffers_.reset_own(Placement::aligned);
    if (vendor_) vendor_->prepare();
    for (const Buffer& symbol : symbols_)
      cubin_.fill_symbol(symbol, buffers_.at(symbol.name).data(), queue_.stream());
    for (const Call& call : pack_) enqueue(call);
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
  struct Call {
    Launch launch;
    Function* function;
  };

  Function* resolve(const Launch& launch) const {
    return cubin_.function_for(launch, queue_.gpu());
  }

  void enqueue(const Call& call) const {
    std::vector<DevicePointer> pointers;
    for (const std::string& buffer : call.launch.arguments)
      pointers.push_back(buffer.empty() ? DevicePointer::null : buffers_.at(buffer).data());
    cuda::enqueue(call.function, call.launch, pointers, queue_.stream());
  }

  void enqueue_run() const {
    if (vendor_) vendor_->enqueue();
    for (const Call& call : run_) enqueue(call);
  }

  // A graph keeps the host's cost of each launch out of the time.
  void launch_graph(int runs) {
    if (!graphs_.contains(runs)) {
      graphs_.emplace(runs, queue_.capture([&] {
        for (int i = 0; i < runs; ++i) enqueue_run();
      }));
    }
    check(driver().launch_graph(graphs_.at(runs).get(), queue_.stream()), "running the kernel");
  }

  Memory& memory_;
  const Queue& queue_;
  Cubin cubin_;
  std::vector<Buffer> symbols_;
  gpu::Buffers<DeviceBuffer> buffers_;
  std::unique_ptr<VendorCall> vendor_;
  std::vector<Call> pack_;
  std::vector<Call> run_;
  std::map<int, Owned<GraphExec>> graphs_;  // By their runs.
  int batch_ = 0;
};

class GpuTensors : public Tensors {
 public:
  GpuTensors(const Workload& workload, int gpu_number)
      : Tensors(workload), memory_(std::make_unique<Memory>(workload, gpu_number)) {}

  void write(Role role, const Bytes& bytes) override { memory_->tensors.at(role).write(bytes); }
  Bytes read(Role role) const override { return memory_->tensors.at(role).read(); }

  std::unique_ptr<Kernel> load(const Program& program, const Path& binary) const override {
    return std::make_unique<GpuKernel>(program, binary, *memory_);
  }

 private:
  void reset(Role role, Placement placement) override {
    memory_->tensors.at(role).reset(placement);
  }

  std::unique_ptr<Memory> memory_;
};

}  // namespace

std::unique_ptr<Tensors> make_tensors(const Workload& workload, int gpu_number) {
  return std::make_unique<GpuTensors>(workload, gpu_number);
}

}  // namespace hone::cuda
