#include "kernels/cpu/module.h"

#include <dlfcn.h>

#include "kernels/cpu/fork.h"
#include "kernels/cpu/host.h"

namespace hone::cpu {
namespace {

// The OpenMP runtime's threads outlive any one kernel, so its code must never be unloaded.
void keep_thread_runtime(void* library) {
  Dl_info info{};
  void* symbol = dlsym(library, "omp_get_num_threads");
  if (symbol != nullptr && dladdr(symbol, &info) != 0) {
    dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    // A runtime that the program has made global is the one that kernels really call.
    void* pause = dlsym(RTLD_DEFAULT, "omp_pause_resource_all");
    if (pause == nullptr) pause = dlsym(library, "omp_pause_resource_all");
    hone_fork::pause_before_forks(reinterpret_cast<hone_fork::Pause>(pause));
  }
}

}  // namespace

Module::Module(const Program& program, const Path& library) : library_(nullptr, dlclose) {
  for (const std::string& feature : program.code.features) {
    if (!host_has(feature)) fail("this processor lacks {}, which the kernel uses", feature);
  }
  library_.reset(dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!library_) fail("the kernel does not load: {}", dlerror());
  keep_thread_runtime(library_.get());
}

Module::Entry Module::entry(const Launch& launch) const {
  void* address = dlsym(library_.get(), launch.entry.c_str());
  if (address == nullptr) fail("the kernel has no entry {}", launch.entry);
  return reinterpret_cast<Entry>(address);
}

}  // namespace hone::cpu
