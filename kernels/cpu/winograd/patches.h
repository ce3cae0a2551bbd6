// A patch is the outputs that one application of Winograd's algorithm gives. This file takes the
// inputs of a patch to its points, and the points' products to its outputs, an axis at a time.
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/epilogue.h"
#include "kernels/cpu/winograd/cuts.h"

namespace {

// Where the channels are few, a vector holds those of several phases: all along the width, and
// perhaps all along the height too.
constexpr Index kJoinedW = min(JOINED_PHASES, kCutW.phases());
constexpr Index kJoinedH = JOINED_PHASES / kJoinedW;

// A vector of channels from (y, x) on. `plane` points at the first of them in pixel 0.
template <bool Inside>
HONE_INLINE Words load_pixel(const Input* plane, Index y, Index x, Index lanes,
                             const Parameters& parameters) {
  if constexpr (JOINED_PHASES == 1) {
    if (!Inside && !(kHeight.holds(y) && kWidth.holds(x))) return Words{};
    return load_words(plane + (y * IN_W + x) * IN_PITCH, 0, lanes, parameters);
  }
  const Index begin = Inside ? 0 : clamp(-x, 0, kJoinedW);
  const Index end = Inside ? kJoinedW : clamp(IN_W - x, 0, kJoinedW);
  Uints joined{};
  HONE_UNROLL for (Index row = 0; row < kJoinedH; ++row) {
    if (!Inside && !kHeight.holds(y + row)) continue;
    const Index at = row * kJoinedW;
    joined |=
        as<Uints>(load_floats<kInputType>(plane + ((y + row) * IN_W + x - at) * IN_CHANNELS,
                                          (at + begin) * IN_CHANNELS, (at + end) * IN_CHANNELS));
  }
  return as<Words>(joined);
}

// `plane` is null in the padding.
HONE_INLINE void transform_plane(const Input* plane, Index top, Index left, Index lanes,
                                 const Parameters& parameters, Word* points) {
  constexpr Index kDown = kCutH.apart() * STRIDE_H;
  constexpr Index kAcross = kCutW.apart() * STRIDE_W;
  const bool clear_of_sides = left >= 0 && left + (kSpanW - 1) * kAcross + kJoinedW <= IN_W;
  Words half[kSpanW][kSpanH];
  for (Index i = 0; i < kSpanH; ++i) {
    Words line[kSpanW];
    Words result[kSpanW];
    const Index y = top + i * kDown;
    if (plane == nullptr || y + kJoinedH <= 0 || y >= IN_H) {
      HONE_UNROLL for (Index j = 0; j < kSpanW; ++j) half[j][i] = Words{};
      continue;
    }
    if (clear_of_sides && y >= 0 && y + kJoinedH <= IN_H) {
      HONE_UNROLL for (Index j = 0; j < kSpanW; ++j) line[j] =
          load_pixel<true>(plane, y, left + j * kAcross, lanes, parameters);
    } else {
      HONE_UNROLL for (Index j = 0; j < kSpanW; ++j) line[j] =
          load_pixel<false>(plane, y, left + j * kAcross, lanes, parameters);
    }
    transform_input<kAlongWidth>(line, result);
    HONE_UNROLL for (Index j = 0; j < kSpanW; ++j) half[j][i] = result[j];
  }
  for (Index j = 0; j < kSpanW; ++j) {
    Words result[kSpanH];
    transform_input<kAlongHeight>(half[j], result);
    HONE_UNROLL for (Index i = 0; i < kSpanH; ++i)
        store(points + (i * kSpanW + j) * V_POINT_STRIDE, result[i]);
  }
}

// Replaces the values that lie `Stride` apart from each point of the first plane.
template <Index Stride, Index Results, class Transform>
HONE_INLINE void transform_depth(Word* points, Transform transform) {
  for (Index point = 0; kSpanD > 1 && point < kPlanePoints; ++point, points += Stride) {
    Words line[kSpanD];
    Words result[Results];
    HONE_UNROLL for (Index i = 0; i < kSpanD; ++i) line[i] =
        load(points + i * kPlanePoints * Stride);
    transform(line, result);
    HONE_UNROLL for (Index i = 0; i < Results; ++i)
        store(points + i * kPlanePoints * Stride, result[i]);
  }
}

__attribute__((noinline)) void transform_patch(const Input* input, const Corner corner,
                                               Index phase_number, Range channels,
                                               const Parameters& parameters, Word* points) {
  const Triple phase = Triple::of_phase(kFilterPhases == 1 ? 0 : phase_number);
  for (Index channel = channels.begin; channel < channels.end;
       channel += kPerVector, points += kLanes) {
    const Index lanes =
        IN_CHANNELS / SETS % kPerVector == 0 ? kPerVector : min(kPerVector, IN_CHANNELS - channel);
    for (Index i = 0; i < kSpanD; ++i) {
      const Index z = kCutD.source(corner.z, i) + phase.z;
      const Input* plane =
          kDepth.holds(z) ? input + (corner.image * IN_D + z) * IN_H * IN_W * IN_PITCH + channel
                          : nullptr;
      transform_plane(plane, kCutH.source(corner.y, 0) + phase.y,
                      kCutW.source(corner.x, 0) + phase.x, lanes, parameters,
                      points + i * kPlanePoints * V_POINT_STRIDE);
    }
    transform_depth<V_POINT_STRIDE, kSpanD>(
        points, [](auto& in, auto& out) HONE_INLINED { transform_input<kAlongDepth>(in, out); });
  }
}

// `at` is where the plane's first output goes. No sum of floats is left below `least`.
HONE_INLINE void restore_plane(const Word* points, const Corner& corner, const Output& output,
                               Index at, Index channel, Index lanes, float least) {
  const Index rows = kCutH.outputs(corner.y);
  const Index across = kCutW.outputs(corner.x);
  Sums half[TILE_H][kSpanW];
  for (Index j = 0; j < kSpanW; ++j) {
    Sums line[kSpanH];
    Sums result[TILE_H];
    HONE_UNROLL for (Index i = 0; i < kSpanH; ++i) line[i] =
        load(points + (i * kSpanW + j) * M_POINT_STRIDE);
    transform_output<kAlongHeight>(line, result);
    HONE_UNROLL for (Index i = 0; i < TILE_H; ++i) half[i][j] = result[i];
  }
  for (Index i = 0; i < rows; ++i, at += kCutH.apart() * OUT_W * OUT_PITCH) {
    Sums result[TILE_W];
    transform_output<kAlongWidth>(half[i], result);
    HONE_UNROLL for (Index j = 0; j < TILE_W; ++j) {
      const Index to = at + j * kCutW.apart() * OUT_PITCH;
      if (j >= across) continue;
      const Sums sum =
          kFloatSums ? as<Sums>(at_least(as<Vec>(result[j]), least)) : undo_scaling(result[j]);
      put(finish(sum, output, to, channel, lanes), output, to, lanes);
    }
  }
}

__attribute__((noinline)) void restore_patch(Word* points, const Corner corner, Range channels,
                                             const Output output, float least) {
  for (Index channel = channels.begin; channel < channels.end;
       channel += kLanes, points += kLanes) {
    const Index lanes =
        OUT_CHANNELS / SETS % kLanes == 0 ? kLanes : min(kLanes, channels.end - channel);
    transform_depth<M_POINT_STRIDE, TILE_D>(
        points, [](auto& in, auto& out) HONE_INLINED { transform_output<kAlongDepth>(in, out); });
    for (Index i = 0; i < kCutD.outputs(corner.z); ++i) {
      const Index pixel =
          ((corner.image * OUT_D + corner.z + i * kCutD.apart()) * OUT_H + corner.y) * OUT_W +
          corner.x;
      restore_plane(points + i * kPlanePoints * M_POINT_STRIDE, corner, output,
                    pixel * OUT_PITCH + channel, channel, lanes, least);
    }
  }
}

}  // namespace
