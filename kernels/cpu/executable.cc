#include "kernels/cpu/executable.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>

#include "base/numbers.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/huge_pages.h"
#include "kernels/cpu/loaded_openmp.h"

namespace hone::cpu {
namespace {

class HostExecutable final : public Executable {
 public:
  HostExecutable(const Program& program, const Path& library)
      : table_(program), library_(nullptr, dlclose) {
    for (const std::string& feature : program.code.features) {
      if (!host_has(feature)) fail("this processor lacks {}, which the kernel uses", feature);
    }
    library_.reset(dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!library_) fail("the kernel does not load: {}", dlerror());
    openmp_ = loaded_openmp();
    // A custom kernel may have parallel regions of its own.
    if (openmp_ != nullptr && dlsym(library_.get(), "omp_get_num_threads") != nullptr)
      openmp_->pause_before_forks();
    for (const hone_launch::Step& step : table_.steps()) {
      void* address = dlsym(library_.get(), step.entry);
      if (address == nullptr) fail("the kernel has no entry {}", step.entry);
      entries_.push_back(reinterpret_cast<hone_cpu::Entry>(address));
    }
  }

  void launch(Stage stage, const Addresses& addresses, void* stream) const override {
    const hone_threads threads = stream != nullptr    ? *static_cast<const hone_threads*>(stream)
                                 : openmp_ != nullptr ? openmp_->default_threads()
                                                      : hone_cpu::kOwnTeam;
    const LaunchTable::Buffers buffers = table_.buffers(addresses);
    hone_cpu::launch_stage(entries_.data(), table_.steps().data(),
                           static_cast<int>(table_.first_of(stage)),
                           static_cast<int>(table_.end_of(stage)), buffers.data(), threads);
  }

  void wait(void*) const override {}

  Memory allocate(int64_t bytes) const override {
    constexpr int64_t kCacheLineBytes = 64;
    const int64_t unit = is_worth_huge_pages(bytes) ? kHugePageBytes : kCacheLineBytes;
    const int64_t whole = round_up(std::max<int64_t>(bytes, 1), unit);
    Memory memory(std::aligned_alloc(unit, whole), std::free);
    if (!memory) fail("there is not enough memory for {} MiB", ceil_div(bytes, 1 << 20));
    if (unit == kHugePageBytes) madvise(memory.get(), whole, MADV_HUGEPAGE);
    return memory;
  }

  void upload(void* buffer, const void* from, size_t bytes, void*) const override {
    std::memcpy(buffer, from, bytes);
  }
  void download(const void* buffer, void* to, size_t bytes, void*) const override {
    std::memcpy(to, buffer, bytes);
  }

 private:
  LaunchTable table_;
  std::unique_ptr<void, int (*)(void*)> library_;
  std::vector<hone_cpu::Entry> entries_;
  const hone_cpu::OpenMp* openmp_ = nullptr;
};

}  // namespace

std::unique_ptr<Executable> load_executable(const Program& program, const Path& library) {
  return std::make_unique<HostExecutable>(program, library);
}

}  // namespace hone::cpu
