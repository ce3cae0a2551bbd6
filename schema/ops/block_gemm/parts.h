// The parts of the Operator for weights in blocks that have a file of their own.
#pragma once

#include "schema/ops/block_gemm.h"

namespace hone {

void evaluate_block_gemm(const Workload& workload, const TensorViews& inputs,
                         const TakeOutputs& take);
// The first set is moderate. The second has blocks of zeros, and inputs that are not finite.
TensorValues block_gemm_test_values(const Workload& workload, int set, uint64_t seed);

}  // namespace hone
