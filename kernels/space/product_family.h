// The base of the families that serve convolutions and GEMMs.
#pragma once

#include "kernels/space/family.h"
#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"

namespace hone {

class ProductFamily : public Family {
 public:
  bool is_for(const Operator& op) const final { return &op == &Conv::op() || &op == &Gemm::op(); }
};

}  // namespace hone
