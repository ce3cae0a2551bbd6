// Loading a compiled Program into the current context.
#pragma once

#include "base/files.h"
#include "kernels/cuda/driver.h"
#include "kernels/cuda/gpus.h"
#include "schema/program.h"

namespace hone::cuda {

class Cubin {
 public:
  explicit Cubin(const Path& path);

  // Throws if the launch is over a limit of the GPU.
  Function* function_for(const Launch& launch, const Gpu& gpu) const;
  // Copies a buffer to the variable of the same name, as part of the stream.
  void fill_symbol(const Buffer& buffer, DevicePointer from, Stream* stream) const;

 private:
  Function* function_named(const std::string& entry) const;

  std::string image_;
  Owned<Module> module_;
};

// Allocates `bytes` of the current context's memory.
DevicePointer allocate(int64_t bytes);

}  // namespace hone::cuda
