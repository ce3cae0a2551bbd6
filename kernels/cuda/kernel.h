// CUBINs, loaded and run through the driver.
#pragma once

#include "kernels/runtime/tensors.h"

namespace hone::cuda {

std::unique_ptr<Tensors> make_tensors(const Workload& workload, int gpu_number);

}  // namespace hone::cuda
