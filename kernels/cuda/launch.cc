#include "kernels/cuda/launch.h"

#include <array>

#include "base/numbers.h"

namespace hone::cuda {

Owned<Module> load_module(const Path& cubin) {
  Module* module = nullptr;
  check(driver().load_module(&module, read_file(cubin, SIZE_MAX).data()), "loading the kernel");
  return {module, driver().unload_module};
}

Function* find_function(Module* module, const Launch& launch, const Gpu& gpu) {
  if (launch.grid.size() != 1 || launch.group.size() != 1 || launch.grid[0] > INT32_MAX) {
    fail("{} needs a grid of one axis, with fewer than 2^31 blocks", launch.entry);
  }
  Function* function = nullptr;
  int threads = 0;
  int registers = 0;
  check(driver().function(&function, module, launch.entry.c_str()),
        ("finding " + launch.entry).c_str());
  check(driver().function_attribute(&threads, kFunctionThreads, function),
        "reading the kernel's limits");
  check(driver().function_attribute(&registers, kFunctionRegisters, function),
        "reading the kernel's limits");
  if (launch.group[0] > threads) {
    fail("{} has {} threads in a block, but with {} registers each the GPU allows {}", launch.entry,
         launch.group[0], registers, threads);
  }
  if (launch.shared_bytes > gpu.shared_bytes) {
    fail("{} takes {} bytes of shared memory, but the GPU allows {}", launch.entry,
         launch.shared_bytes, gpu.shared_bytes);
  }
  check(driver().set_function_attribute(function, kFunctionSharedBytes,
                                        static_cast<int>(launch.shared_bytes)),
        "reserving shared memory");
  return function;
}

void enqueue(Function* function, const Launch& launch, std::vector<DevicePointer> pointers,
             Stream* stream) {
  size_t bytes = pointers.size() * sizeof(DevicePointer);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's keys are small numbers.
  const auto key = [](intptr_t number) { return reinterpret_cast<void*>(number); };
  std::array<void*, 5> arguments = {key(kArgumentBytes), pointers.data(), key(kArgumentSize),
                                    &bytes, nullptr};
  check(driver().launch(function, launch.grid[0], 1, 1, launch.group[0], 1, 1, launch.shared_bytes,
                        stream, nullptr, arguments.data()),
        "launching the kernel");
}

DevicePointer allocate(int64_t bytes) {
  DevicePointer memory = DevicePointer::null;
  const int result = driver().allocate(&memory, bytes);
  if (result == kOutOfMemory)
    fail("the GPU is out of memory for a buffer of {} MiB", ceil_div(bytes, 1 << 20));
  check(result, "allocating GPU memory");
  return memory;
}

}  // namespace hone::cuda
