#include "kernels/cuda/executable.h"

#include "kernels/cuda/cubin.h"
#include "kernels/cuda/enqueue.h"
#include "kernels/cuda/queue.h"
#include "kernels/gpu/launches.h"

namespace hone::cuda {
namespace {

// This handle means another stream in each thread.
constexpr uintptr_t kPerThreadStream = 2;

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(const Program& program, const Path& binary, int gpu_number)
      : context_(std::make_shared<PrimaryContext>(gpu_number)),
        table_(program),
        buffers_(program.buffers),
        symbols_(program.symbols()),
        alignment_(program.code.constants.contains(gpu::kAnyAlignment) ? 1 : kLeastAlignment) {
    const InContext entered(*context_);
    entered.require();
    auto cubin = std::make_unique<Cubin>(binary);
    const Gpu gpu = find_gpus().at(gpu_number);
    for (const std::vector<Launch>* launches : {&program.pack, &program.run}) {
      for (const Launch& launch : *launches) functions_.push_back(cubin->function_for(launch, gpu));
    }
    cubin_ = std::move(cubin);
  }
  CudaExecutable(const CudaExecutable&) = delete;
  CudaExecutable& operator=(const CudaExecutable&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the driver was loaded before this was made.
  ~CudaExecutable() override {
    const InContext entered(*context_);
    cubin_.reset();
  }

  void launch(Stage stage, const Addresses& addresses, void* given_stream) const override {
    for (const Buffer& buffer : buffers_) {
      if (!is_quantisation(buffer.role) &&
          reinterpret_cast<uintptr_t>(addresses[buffer.role]) % alignment_ != 0)
        reject("{} must be aligned to {} bytes on a CUDA GPU", name(buffer.role), alignment_);
    }
    const InContext entered(*context_);
    entered.require();
    auto* stream = static_cast<Stream*>(given_stream);
    for (const Buffer& symbol : symbols_) {
      if (stage == Stage::run)
        cubin_->fill_symbol(symbol, pointer_at(addresses[symbol.role]), stream);
    }
    const LaunchTable::Buffers buffers = table_.buffers(addresses);
    for (size_t i = table_.first_of(stage); i < table_.end_of(stage); ++i) {
      check(hone_cuda::enqueue(driver(), functions_[i], table_.steps()[i], buffers.data(), stream),
            "launching the kernel");
    }
  }

  void wait(void* stream) const override {
    const InContext entered(*context_);
    entered.require();
    check(driver().synchronise(static_cast<Stream*>(stream)), "waiting for the GPU");
  }

  Memory allocate(int64_t bytes) const override {
    const InContext entered(*context_);
    entered.require();
    return {address_of(cuda::allocate(std::max<int64_t>(bytes, 1))),
            [context = context_](void* address) {
              const InContext freeing(*context);
              driver().free(pointer_at(address));
            }};
  }

  void upload(void* buffer, const void* from, size_t bytes, void* stream) const override {
    const InContext entered(*context_);
    entered.require();
    copy_any(buffer, from, bytes, static_cast<Stream*>(stream));
    wait(stream);
  }

  void download(const void* buffer, void* to, size_t bytes, void* stream) const override {
    wait(stream);
    const InContext entered(*context_);
    check(driver().download(to, pointer_at(buffer), bytes), "reading the constants");
  }

  bool is_per_thread(void* stream) const override {
    return reinterpret_cast<uintptr_t>(stream) == kPerThreadStream;
  }

 private:
  std::shared_ptr<const PrimaryContext> context_;
  LaunchTable table_;
  std::vector<Buffer> buffers_;
  std::vector<Buffer> symbols_;
  int64_t alignment_;
  std::unique_ptr<Cubin> cubin_;  // The context must be current when it is made and destroyed.
  std::vector<Function*> functions_;
};

}  // namespace

std::unique_ptr<Executable> load_executable(const Program& program, const Path& binary,
                                            int gpu_number) {
  return std::make_unique<CudaExecutable>(program, binary, gpu_number);
}

}  // namespace hone::cuda
