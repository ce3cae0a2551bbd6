// Winograd convolution on NVIDIA GPUs.
#pragma once

#include "kernels/space/product_family.h"

namespace hone::cuda {

const Family& winograd_family();

}  // namespace hone::cuda
