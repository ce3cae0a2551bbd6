// A GEMM or a 1-D convolution as matrices whose rows are windows of the input. There is a matrix
// for each image and group. A GEMM's batch is its images, and its rows are windows of one tap.
#pragma once

#include "kernels/cpu/device/arithmetic.h"

namespace {

constexpr Index kGroupIn = IN_CHANNELS / GROUPS;

// These are the sizes of a call, and the distances that follow from them.
struct Sizes {
  Index images;
  Index length;
  Index rows;

  HONE_INLINE explicit Sizes(void* const* arguments)
      : images(chosen<IMAGES_AT>(arguments[kSizes], IMAGES)),
        length(chosen<LENGTH_AT>(arguments[kSizes], LENGTH)),
        rows(TRANSPOSED != 0 ? (length - 1) * STRIDE + EXTRA : (length + EXTRA) / STRIDE + 1) {}

  constexpr Index input_at(Index image) const {
    return image * (IN_MATRIX != 0 ? IN_MATRIX : length * units_of(IN_PITCH));
  }
  constexpr Index output_at(Index image) const {
    return image * (OUT_MATRIX != 0 ? OUT_MATRIX : rows * OUT_PITCH);
  }

  // Gives the pixel that a tap of a row reads, or -1 for the padding.
  constexpr Index source(Index row, Index tap) const {
    Index at = row * STRIDE + tap * DILATION - PAD;
    if constexpr (TRANSPOSED != 0) {
      at = row + PAD - tap * DILATION;
      at = at % STRIDE == 0 ? at / STRIDE : -1;
    }
    return at >= 0 && at < length ? at : -1;
  }
};

}  // namespace
