// NVIDIA's GPUs as a back end.
#pragma once

#include "kernels/runtime/backend.h"

namespace hone::cuda {

const Backend& backend();

}  // namespace hone::cuda
