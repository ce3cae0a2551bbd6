// Loading a compiled Program into the current context, and starting its kernels.
#pragma once

#include "base/files.h"
#include "kernels/cuda/driver.h"
#include "kernels/cuda/gpus.h"
#include "schema/program.h"

namespace hone::cuda {

Owned<Module> load_module(const Path& cubin);

// Throws if the launch is over a limit of the GPU.
Function* find_function(Module* module, const Launch& launch, const Gpu& gpu);

void enqueue(Function* function, const Launch& launch, std::vector<DevicePointer> pointers,
             Stream* stream);

// `bytes` of the current context's memory.
DevicePointer allocate(int64_t bytes);

}  // namespace hone::cuda
