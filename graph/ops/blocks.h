// Products whose weights have 4 or 8 bits and a scale for each block.
#pragma once

#include "graph/node.h"
#include "schema/ops/block_gemm.h"

namespace hone::graph {

struct BlockProduct {
  BlockGemm gemm;
  std::map<Role, Data> constants;  // These are as the workload takes them.
};

// The node is hone.MatMulNBits, which graph/fused/ makes. Throws, with the reason, if it does not
// fit.
BlockProduct low_bit_product(const Node& node);

// Gives the weights of a workload, from a function that gives each by its column and its step.
Values packed_weights(const BlockGemm& gemm, const std::function<double(int64_t, int64_t)>& weight);

}  // namespace hone::graph
