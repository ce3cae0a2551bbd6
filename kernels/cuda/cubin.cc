#include "kernels/cuda/cubin.h"

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "kernels/cuda/enqueue.h"

namespace hone::cuda {

namespace {

Owned<Module> load_module(const std::string& image) {
  Module* module = nullptr;
  check(driver().load_module(&module, image.data()), "loading the kernel");
  return {module, driver().unload_module};
}

unsigned along(const std::vector<int64_t>& sizes, size_t axis) {
  return axis < sizes.size() ? static_cast<unsigned>(sizes[axis]) : 1;
}

}  // namespace

Cubin::Cubin(const Path& path) : image_(read_file(path, SIZE_MAX)), module_(load_module(image_)) {}

Function* Cubin::function_named(const std::string& entry) const {
  Function* function = nullptr;
  const int result =
      hone_cuda::find_function(&function, entry.c_str(), image_.data(), image_.size(),
                               [&](Function** found, const char* symbol) {
                                 return driver().function(found, module_.get(), symbol);
                               });
  if (result == hone_cuda::kSeveralFunctions)
    fail("the source has other instances of the template {} than its KernelName; take them out",
         entry);
  check(result, ("finding " + entry).c_str());
  return function;
}

void Cubin::fill_symbol(const Buffer& buffer, DevicePointer from, Stream* stream) const {
  DevicePointer variable = DevicePointer::null;
  size_t bytes = 0;
  check(driver().variable(&variable, &bytes, module_.get(), buffer.name.c_str()),
        ("finding the variable " + buffer.name).c_str());
  if (static_cast<int64_t>(bytes) < buffer.bytes)
    fail("the variable {} has {} bytes, but its argument {}", buffer.name, bytes, buffer.bytes);
  check(driver().copy(variable, from, buffer.bytes, stream), "filling a variable");
}

Function* Cubin::function_for(const Launch& launch, const Gpu& gpu) const {
  if (launch.grid.empty() || launch.grid.size() > 3 || launch.group.size() != launch.grid.size() ||
      std::ranges::max(launch.grid) > INT32_MAX ||
      std::max(along(launch.grid, 1), along(launch.grid, 2)) > UINT16_MAX) {
    fail("{} has a grid of {} blocks, which CUDA does not allow", launch.entry,
         shape_text(launch.grid));
  }
  if (!launch.tensor_maps.empty() && driver().encode_tiled == nullptr)
    fail("{} needs a driver for CUDA 12 or later", launch.entry);
  Function* function = function_named(launch.entry);
  int threads = 0;
  int registers = 0;
  check(driver().function_attribute(&threads, kFunctionThreads, function),
        "reading the kernel's limits");
  check(driver().function_attribute(&registers, kFunctionRegisters, function),
        "reading the kernel's limits");
  if (launch.group_threads() > threads) {
    fail("{} has {} threads in a block, but with {} registers each the GPU allows {}", launch.entry,
         launch.group_threads(), registers, threads);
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

DevicePointer allocate(int64_t bytes) {
  DevicePointer memory = DevicePointer::null;
  const int result = driver().allocate(&memory, bytes);
  if (result == kOutOfMemory)
    fail("the GPU is out of memory for a buffer of {} MiB", ceil_div(bytes, 1 << 20));
  check(result, "allocating GPU memory");
  return memory;
}

}  // namespace hone::cuda
