// The one definition of convolution that the GPU families share. It has three axes, and a GEMM is a
// pointwise convolution with other weights for each of BATCH images.
//
// In a transposed convolution the outputs that lie a stride apart, a "phase", meet the same taps at
// adjacent inputs. Each phase is taken on its own, so no inserted zero is multiplied.
#pragma once

#include "kernels/gpu/device/elements.h"

#define GROUP_IN (IN_CHANNELS / GROUPS)
#define GROUP_OUT (OUT_CHANNELS / GROUPS)
#define TAPS (FILTER_D * FILTER_H * FILTER_W)
#define OUTPUTS (BATCH * IMAGES * OUT_PIXELS * OUT_CHANNELS)

typedef struct {
  Index in, out, filter, stride, dilation, pad;
} Axis;

INLINE Axis axis_numbered(int axis) {
  const Axis depth = {IN_D, OUT_D, FILTER_D, STRIDE_D, DILATION_D, PAD_D};
  const Axis height = {IN_H, OUT_H, FILTER_H, STRIDE_H, DILATION_H, PAD_H};
  const Axis width = {IN_W, OUT_W, FILTER_W, STRIDE_W, DILATION_W, PAD_W};
  return axis == 0 ? depth : axis == 1 ? height : width;
}

INLINE Index phases_of(Axis axis) { return TRANSPOSED ? least(axis.stride, axis.out) : 1; }
INLINE Index places_of(Axis axis) { return CEIL_DIV(axis.out, TRANSPOSED ? axis.stride : 1); }
INLINE Index output_of(Axis axis, Index phase, Index place) {
  return TRANSPOSED ? place * axis.stride + phase : place;
}

// Where a tap links a phase to the input, it reads position origin_of(place) + shift_of(tap).
INLINE bool links(Axis axis, Index phase, Index tap) {
  return !TRANSPOSED || (phase + axis.pad - tap * axis.dilation) % axis.stride == 0;
}
INLINE Index origin_of(Axis axis, Index place) { return TRANSPOSED ? place : place * axis.stride; }
INLINE Index shift_of(Axis axis, Index phase, Index tap) {
  return TRANSPOSED ? (phase + axis.pad - tap * axis.dilation) / axis.stride
                    : tap * axis.dilation - axis.pad;
}
INLINE bool holds(Axis axis, Index position) {
  const bool padded = TRANSPOSED || axis.pad > 0 ||
                      origin_of(axis, axis.out - 1) + shift_of(axis, 0, axis.filter - 1) >= axis.in;
  return !padded || (position >= 0 && position < axis.in);
}

// The caller's tensors, whose pitches count units. `image` counts through the batch too.
#define CHANNEL_STRIDE (INPUT_CHANNELS_FIRST ? IN_PIXELS : 1)

INLINE Index pixel_at(Index image, Index pixel) {
  return image * IN_IMAGE_PITCH + pixel * IN_PITCH;
}

INLINE Index output_at(Index image, Index pixel, Index channel) {
  return image * OUT_IMAGE_PITCH + pixel * OUT_PITCH +
         channel * (OUTPUT_CHANNELS_FIRST ? OUT_PIXELS : 1);
}

// Gives an output's place among OUTPUTS.
INLINE Index output_number(Index image, Index pixel, Index channel) {
  return OUTPUT_CHANNELS_FIRST ? (image * OUT_CHANNELS + channel) * OUT_PIXELS + pixel
                               : (image * OUT_PIXELS + pixel) * OUT_CHANNELS + channel;
}

// Packed weights are [matrix][panel][step][PANEL_COLUMNS], where a matrix has a group's columns.
// `column` counts through all matrices. What passes the end of a matrix is never written.
#define PANELS CEIL_DIV(GROUP_OUT, PANEL_COLUMNS)
INLINE Index weight_at(Index column, Index step, Index steps) {
  if (PANEL_COLUMNS == 1) return column * steps + step;
  const Index own = take(&column, GROUP_OUT);
  return ((column * PANELS + own / PANEL_COLUMNS) * steps + step) * PANEL_COLUMNS +
         own % PANEL_COLUMNS;
}

// The word numbered `word` along the input channels, of one tap of an output channel's filter.
INLINE Word filter_word(GLOBAL const Unit* weights, Index batch, Index channel, Index tap,
                        Index word) {
  const Index first = word * PER_WORD;
  weights += batch * WEIGHTS_BATCH_PITCH + tap;
  if (WEIGHTS_BY_OUTPUT)
    return gather_word(weights + channel * WEIGHTS_PITCH, TAPS, first, GROUP_IN - first);
  return gather_word(weights + channel % GROUP_OUT * TAPS, WEIGHTS_PITCH,
                     channel / GROUP_OUT * GROUP_IN + first, GROUP_IN - first);
}
