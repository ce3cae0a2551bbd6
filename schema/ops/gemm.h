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
  // These are empty for a dense operand. Else they say how many elements apart its rows lie, after
  // the same for its matrices if there is a batch. The residual has the output's.
  Shape in_pitch;
  Shape weights_pitch;
  Shape out_pitch;

  // Empties each pitch that is a dense operand's.
  void drop_dense_pitches();
  bool operator==(const Gemm&) const = default;
};

}  // namespace hone
