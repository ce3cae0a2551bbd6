#include "kernels/cuda/layer.h"

#include <map>
#include <mutex>
#include <thread>

#include "kernels/cuda/launch.h"
#include "kernels/cuda/queue.h"
#include "kernels/refusals.h"

namespace hone::cuda {
namespace {

// This handle means another stream in each thread.
constexpr uintptr_t kPerThreadStream = 2;

// Leaves the caller's own context as it was.
class InContext {
 public:
  explicit InContext(const PrimaryContext& context)
      : status_(driver().push_context(context.get())) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    Context* ours = nullptr;
    if (status_ == 0) driver().pop_context(&ours);
  }

  void require() const { check(status_, "opening the GPU"); }

 private:
  int status_;
};

class Memory {
 public:
  explicit Memory(int64_t bytes) : data_(allocate(std::max<int64_t>(bytes, 1))) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { driver().free(data_); }

  DevicePointer data() const { return data_; }

 private:
  DevicePointer data_;
};

// All that lives in the context, which must be current whenever this is used, made or destroyed.
class Loaded {
 public:
  Loaded(const Program& program, const Path& binary, const Gpu& gpu, const Addresses& constants,
         Stream* stream)
      : cubin_(binary),
        symbols_(program.symbols()),
        packed_(program.bytes(Role::packed)),
        workspace_bytes_(program.bytes(Role::workspace)),
        run_(calls_of(steps_of(program, program.run), gpu)) {
    require_exact_results(
        program.workload, constants, [&](const void* from, void* to, size_t bytes) {
          check(driver().synchronise(stream), "waiting for the constants");
          check(driver().download(to, DevicePointer{reinterpret_cast<uintptr_t>(from)}, bytes),
                "reading the constants");
        });
    execute(calls_of(steps_of(program, program.pack), gpu), constants, stream);
    check(driver().synchronise(stream), "packing the weights");
  }

  void run(const Addresses& tensors, Stream* stream) {
    for (const Buffer& symbol : symbols_)
      cubin_.fill_symbol(symbol, pointer_to(symbol.role, tensors, stream), stream);
    execute(run_, tensors, stream);
  }

 private:
  using Calls = std::vector<std::pair<Function*, Step>>;

  Calls calls_of(const std::vector<Step>& steps, const Gpu& gpu) const {
    Calls calls;
    for (const Step& step : steps) calls.emplace_back(cubin_.function_for(step.launch, gpu), step);
    return calls;
  }

  DevicePointer pointer_to(Role role, const Addresses& tensors, Stream* stream) {
    if (role == Role::packed) return packed_.data();
    if (role == Role::workspace) {
      const bool own = reinterpret_cast<uintptr_t>(stream) == kPerThreadStream;
      const std::pair key(stream, own ? std::this_thread::get_id() : std::thread::id());
      return workspaces_.try_emplace(key, workspace_bytes_).first->second.data();
    }
    const auto address = reinterpret_cast<uintptr_t>(tensors[role]);
    if (!is_quantisation(role) && address % kLeastAlignment != 0)
      reject("{} must be aligned to {} bytes on a CUDA GPU", name(role), kLeastAlignment);
    return DevicePointer{address};
  }

  // Nothing is launched unless all can be.
  void execute(const Calls& calls, const Addresses& tensors, Stream* stream) {
    std::vector<std::vector<DevicePointer>> pointers(calls.size());
    for (size_t i = 0; i < calls.size(); ++i) {
      for (const std::optional<Role>& role : calls[i].second.roles)
        pointers[i].push_back(role ? pointer_to(*role, tensors, stream) : DevicePointer::null);
    }
    for (size_t i = 0; i < calls.size(); ++i)
      enqueue(calls[i].first, calls[i].second.launch, pointers[i], stream);
  }

  Cubin cubin_;
  std::vector<Buffer> symbols_;
  Memory packed_;
  int64_t workspace_bytes_;
  Calls run_;
  // Runs on one stream follow each other, and so can share one.
  std::map<std::pair<Stream*, std::thread::id>, Memory> workspaces_;
};

class GpuLayer : public DeployedLayer {
 public:
  GpuLayer(const Program& program, const Path& binary, int gpu_number, const Addresses& constants,
           Stream* stream)
      : context_(gpu_number) {
    const InContext entered(context_);
    entered.require();
    loaded_ =
        std::make_unique<Loaded>(program, binary, find_gpus().at(gpu_number), constants, stream);
  }
  GpuLayer(const GpuLayer&) = delete;
  GpuLayer& operator=(const GpuLayer&) = delete;
  ~GpuLayer() override {
    const InContext entered(context_);
    loaded_.reset();
  }

  void run(Addresses tensors, void* stream) const override {
    const std::lock_guard lock(mutex_);
    const InContext entered(context_);
    entered.require();
    loaded_->run(tensors, static_cast<Stream*>(stream));
  }

 private:
  PrimaryContext context_;
  mutable std::mutex mutex_;  // Keeps one run's launches together.
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace

std::unique_ptr<DeployedLayer> make_layer(const Program& program, const Path& binary,
                                          int gpu_number, const Addresses& constants,
                                          void* stream) {
  return std::make_unique<GpuLayer>(program, binary, gpu_number, constants,
                                    static_cast<Stream*>(stream));
}

}  // namespace hone::cuda
