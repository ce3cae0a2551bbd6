// Steps that are replayed as one CUDA graph.
#pragma once

#include <memory>

#include "kernels/runtime/recording.h"

namespace hone::cuda {

std::unique_ptr<Recording> record_steps(int gpu_number, size_t steps, EnqueueStep enqueue);

}  // namespace hone::cuda
