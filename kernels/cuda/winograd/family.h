// Winograd convolution on NVIDIA GPUs.
#pragma once

#include "kernels/family.h"

namespace hone::cuda {

const Family& winograd_family();

}  // namespace hone::cuda
