// Puts one launch into a CUDA stream. This header stands alone, because exported libraries get a
// copy.
#pragma once

#include <cstring>

#include "../runtime/launch_table.h"

namespace hone_cuda {

// In the `extra` of cuLaunchKernel, these keys stand before the arguments and their size.
constexpr uintptr_t kArgumentBytes = 1;
constexpr uintptr_t kArgumentSize = 2;

// `launch_kernel` is cuLaunchKernel, whose status this returns.
template <class LaunchKernel, class Function, class Stream>
int enqueue(LaunchKernel launch_kernel, Function* function, const hone_launch::Step& step,
            const void* const* buffers, Stream* stream) {
  alignas(8) char packed[8 * hone_launch::kMostArguments] = {};
  size_t bytes = 0;
  for (int i = 0; i < step.argument_count; ++i) {
    const hone_launch::Argument& argument = step.arguments[i];
    const size_t size = argument.bytes < 8 ? argument.bytes : 8;
    const void* address = hone_launch::address_of(argument, buffers);
    bytes = (bytes + size - 1) / size * size;
    memcpy(packed + bytes,
           argument.buffer == hone_launch::kNumber ? static_cast<const void*>(&argument.bits)
                                                   : &address,
           size);
    bytes += size;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's keys are small numbers.
  const auto key = [](uintptr_t number) { return reinterpret_cast<void*>(number); };
  void* extra[] = {key(kArgumentBytes), packed, key(kArgumentSize), &bytes, nullptr};
  const auto size = [](size_t along) { return static_cast<unsigned>(along); };
  return launch_kernel(function, size(step.grid[0]), size(step.grid[1]), size(step.grid[2]),
                       size(step.group[0]), size(step.group[1]), size(step.group[2]),
                       step.shared_bytes, stream, static_cast<void**>(nullptr), &extra[0]);
}

}  // namespace hone_cuda
