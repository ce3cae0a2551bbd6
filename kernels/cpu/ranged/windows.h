// A GEMM or a 1-D convolution as matrices whose rows are windows of the input. There is a matrix
// for each image, group and phase. A GEMM's batch is its images, and its rows are windows of one
// tap. The outputs of a transposed convolution that lie a stride apart are one phase, and their
// windows have only the taps that reach them.
#pragma once

#include "kernels/cpu/device/arithmetic.h"

namespace {

constexpr Index kGroupIn = IN_CHANNELS / GROUPS;

// Gives the tap at a place in the windows of a phase. Past the last, it is TAPS or more.
constexpr Index tap_at(Index phase, Index place) {
  for (Index first = 0; first < TAP_STEP; ++first) {
    if ((phase + PAD - first * DILATION) % PHASES == 0) return first + place * TAP_STEP;
  }
  return TAPS;
}

// These are the sizes of a call, and the distances that follow from them.
struct Sizes {
  Index images;
  Index length;
  Index rows;

  HONE_INLINE explicit Sizes(void* const* arguments)
      : images(chosen<IMAGES_AT>(arguments[kSizes], IMAGES)),
        length(chosen<LENGTH_AT>(arguments[kSizes], LENGTH)),
        rows(TRANSPOSED != 0 ? (length - 1) * STRIDE + EXTRA : (length + EXTRA) / STRIDE + 1) {}

  constexpr Index rows_of(Index phase) const { return ceil_div(rows - phase, PHASES); }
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
