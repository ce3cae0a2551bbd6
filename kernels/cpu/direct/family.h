#pragma once

#include "kernels/space/product_family.h"

namespace hone::cpu {

// Direct convolution, which serves every conv and deconv. The algorithm is in device.cc.
const Family& direct_family();

}  // namespace hone::cpu
