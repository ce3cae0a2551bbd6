// Contenders on the first OpenCL device, which share one queue.
#pragma once

#include "bench/exported.h"

namespace hone::bench {

// As export_kernel().
Exported export_opencl_kernel(const Workload& workload, const TensorBytes& inputs,
                              const std::vector<std::string>& options);

// For an f32 GEMM without a batch or an epilogue.
Contender clblast_gemm(const Workload& workload, const TensorBytes& inputs);

}  // namespace hone::bench
