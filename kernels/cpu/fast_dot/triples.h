// How a block of the depth is cut into steps of three elements, of which the first two are a pair.
//
// The error of (x0 + w1)(x1 + w0) is that of the larger side's square. So within a block, each row
// and each column is brought to about 1 by a power of two, which rounds nothing. And the second
// element of half of the pairs changes its sign on both sides. That keeps the product, and makes
// the terms x0 x1 cancel where inputs that are all positive would have them pile up.
#pragma once

#include "kernels/cpu/device/magnitudes.h"

namespace {

// A chunk is kLanes steps, whose three parts are adjacent vectors of a row. The last may be short.
constexpr Index kChunk = 3 * kLanes;
constexpr Index kBlocks = ceil_div(K, DEPTH_BLOCK);

constexpr Index steps_of(Index depth) { return ceil_div(depth, 3); }
constexpr Index depth_of(Index block) {
  return K % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, K - block * DEPTH_BLOCK);
}

// Gives the element at a part of a step. It is `depth` or more for one that stands for a zero.
constexpr Index element_at(Index step, Index part, Index depth) {
  const Index first = step / kLanes * kChunk;
  return first + part * min(kLanes, steps_of(depth - first)) + step % kLanes;
}

// The signs follow the Thue-Morse sequence, in which a short period or a trend cancels too.
constexpr Uint kFlippedSteps = 0x6996;
constexpr float sign_of(Index step) { return (kFlippedSteps >> step % kLanes & 1) != 0 ? -1 : 1; }
HONE_INLINE Vec signs_of_chunk() {
  return (splat(kFlippedSteps) >> as<Uints>(kLaneNumbers) & 1) != 0 ? splat(-1.0F) : splat(1.0F);
}

// Gives the power of two that is nearest to the root of a square, which is a normal number.
HONE_INLINE Vec power_near_root(Vec square) {
  return as<Vec>(((as<Ints>(square) >> 24) + 64) << 23);
}

}  // namespace
