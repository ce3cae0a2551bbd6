#include "kernels/cpu/loaded_openmp.h"

#include <dlfcn.h>

#include <mutex>
#include <set>

namespace hone::cpu {
namespace {

template <class Function>
void find_function(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
}

// One that the program has made global comes first, since kernels' own calls go there too.
void* runtime_library() {
  Dl_info global{};
  void* symbol = dlsym(RTLD_DEFAULT, "GOMP_parallel");
  const bool is_global = symbol != nullptr && dladdr(symbol, &global) != 0;
  for (const char* name :
       {is_global ? global.dli_fname : "libgomp.so.1", "libomp.so.5", "libomp.so", "libiomp5.so"}) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) return library;
  }
  return nullptr;
}

}  // namespace

const hone_cpu::OpenMp* loaded_openmp() {
  static std::mutex mutex;
  static hone_cpu::OpenMp runtime;
  const std::lock_guard lock(mutex);
  if (void* library = runtime.is_loaded() ? nullptr : runtime_library()) {
    find_function(library, "GOMP_parallel", runtime.parallel);
    find_function(library, "omp_get_thread_num", runtime.thread_number);
    find_function(library, "omp_in_parallel", runtime.in_parallel);
    find_function(library, "omp_get_proc_bind", runtime.proc_bind);
    find_function(library, "omp_pause_resource_all", runtime.pause_resource_all);
  }
  return runtime.is_loaded() ? &runtime : nullptr;
}

std::vector<int> processors_of_openmp() {
  void* library = runtime_library();
  if (library == nullptr) return {};
  int (*count_places)() = nullptr;
  int (*count_processors)(int) = nullptr;
  void (*list_processors)(int, int*) = nullptr;
  find_function(library, "omp_get_num_places", count_places);
  find_function(library, "omp_get_place_num_procs", count_processors);
  find_function(library, "omp_get_place_proc_ids", list_processors);
  if (count_places == nullptr || count_processors == nullptr || list_processors == nullptr)
    return {};
  std::set<int> processors;
  for (int place = 0; place < count_places(); ++place) {
    std::vector<int> numbers(count_processors(place));
    list_processors(place, numbers.data());
    processors.insert(numbers.begin(), numbers.end());
  }
  return {processors.begin(), processors.end()};
}

}  // namespace hone::cpu
