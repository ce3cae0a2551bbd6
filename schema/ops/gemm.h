// Matrix products, alone or in a batch. See docs/workloads.md.
#pragma once

#include "schema/ops/product/operator.h"

namespace hone {

enum class StorageA { mk, km };
enum class StorageB { kn, nk };
constexpr auto names_of(StorageA) { return words("mk", "km"); }
constexpr auto names_of(StorageB) { return words("kn", "nk"); }

struct Gemm {
  static const Operator& op();

  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  int64_t batch = 1;
  StorageA a = StorageA::mk;
  StorageB b = StorageB::kn;

  bool operator==(const Gemm&) const = default;
};

}  // namespace hone
