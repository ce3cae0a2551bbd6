// Serves a range of batches with a family's kernel for one sample, whose launches are repeated. So
// a batch of any size has every algorithm that one image has, and one copy of the weights.
#pragma once

#include "kernels/space/family.h"

namespace hone::cpu {

// For fixed sizes the result is the family itself. It lives as long as the program.
const Family* for_any_batch(const Family& family);

}  // namespace hone::cpu
