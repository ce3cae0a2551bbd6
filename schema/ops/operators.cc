#include "schema/ops/attention.h"
#include "schema/ops/block_gemm.h"
#include "schema/ops/conv.h"
#include "schema/ops/gather.h"
#include "schema/ops/gemm.h"
#include "schema/ops/map.h"
#include "schema/ops/max_pool.h"
#include "schema/ops/operator.h"

namespace hone {

const std::vector<const Operator*>& all_operators() {
  static const std::vector<const Operator*> operators = {
      &Conv::op(),    &BlockGemm::op(), &Gemm::op(),   &Attention::op(),
      &MaxPool::op(), &Map::op(),       &Gather::op(), &Custom::op(),
  };
  return operators;
}

}  // namespace hone
