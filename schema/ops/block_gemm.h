// A GEMM of floats by weights of 4 or 8 bits, which have a scale for each block of a column. Its
// operands are those of ONNX Runtime's MatMulNBits. See docs/transformers.md.
#pragma once

#include "base/numbers.h"
#include "schema/ops/operator.h"

namespace hone {

// The inputs are exact, or rounded to int8 block by block, or as a whole to uint8 as ONNX's
// DynamicQuantizeLinear does.
enum class Rounding { none, blocks, tensor };
// Without one, the zero point is the middle of the weights' range.
enum class ZeroPoint { none, u8, f32 };
constexpr auto names_of(Rounding) { return words("none", "dynamic", "dynamic_tensor"); }
constexpr auto names_of(ZeroPoint) { return words("none", "u8", "f32"); }

struct BlockGemm {
  static const Operator& op();

  // A longer sum of a whole column could pass int32.
  static constexpr int64_t kMostDepthOfOneBlock = 32768;

  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  int64_t bits = 4;
  int64_t block = 32;  // It is k with Rounding::tensor.
  Rounding rounding = Rounding::none;
  Element scales = Element::f32;
  ZeroPoint zero_point = ZeroPoint::none;

  int64_t blocks() const { return ceil_div(k, block); }
  int64_t block_bytes() const { return block * bits / 8; }
  bool operator==(const BlockGemm&) const = default;
};

}  // namespace hone
