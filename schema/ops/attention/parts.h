// The parts of attention's Operator that have a file of their own.
#pragma once

#include "schema/ops/attention.h"

namespace hone {

void evaluate_attention(const Workload& workload, const TensorViews& inputs,
                        const TakeOutputs& take);
// The first set is moderate. The second has sharp scores, masked rows, and NaN.
TensorValues attention_test_values(const Workload& workload, int set, uint64_t seed);

}  // namespace hone
