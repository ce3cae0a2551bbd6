// Direct convolution as an implicit GEMM, for one to three axes, with groups, plain or transposed.
// A register tile is some pixels of one output line by a panel of output channels:
//
//   for each block of lines and block of panels, in either order
//     for each block of input channels
//       for each line, each tile in it and each panel
//         for each tap that meets the input:  tile += input[pixels + tap, channels] * panel[tap]
//
// Taps that fall above or below the input are skipped. To the left and right a tile's pixels differ
// in that, so the lines that a block reads are first copied to scratch between margins of zeros.
//
// In a transposed convolution the outputs that lie a stride apart meet the same taps, at adjacent
// inputs. A tile is made of such outputs, a "phase" of the line, so no inserted zero is multiplied.
//
// The weights are packed as [group][panel][channel block][tap][channel][panel width].
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/copy.h"
#include "kernels/cpu/device/register_tile.h"

namespace {

constexpr bool kTransposed = TRANSPOSED != 0;
constexpr Index kGroupIn = IN_CHANNELS / GROUPS;
constexpr Index kGroupOut = OUT_CHANNELS / GROUPS;
constexpr Index kTaps = FILTER_D * FILTER_H * FILTER_W;
constexpr Index kPanels = ceil_div(kGroupOut, kPanelColumns);
constexpr Index kPhases = kTransposed ? STRIDE_W : 1;
constexpr Index kPhasePixels = ceil_div(OUT_W, kPhases);
constexpr Index kTilesInLine = kPhases * ceil_div(kPhasePixels, kTileRows);
constexpr bool kOneChannelBlock = DEPTH_BLOCK >= kGroupIn;

// Of the input as the tiles see it, copied or not.
constexpr Index kLineStride = LINE_PIXELS * PIXEL_STRIDE;
constexpr Index kRowStride = PIXEL_STRIDE * (kTransposed ? 1 : STRIDE_W);

// Where the taps of a filter's row read adjacent memory, they make one long reduction. That is what
// keeps a first layer's three channels from drowning in loop overhead.
constexpr bool kRowOfTapsIsDense =
    !kTransposed && DILATION_W == 1 && PIXEL_STRIDE == kGroupIn && kOneChannelBlock;

using Ahead = Lookahead<ROW_BLOCK * kTilesInLine>;

struct Axis {
  Index in;
  Index stride;
  Index dilation;
  Index pad;

  // Whether `tap` links output `out` to a whole input position, and to which. It may be outside.
  constexpr bool links(Index out, Index tap) const {
    return !kTransposed || (out + pad - tap * dilation) % stride == 0;
  }
  constexpr Index source(Index out, Index tap) const {
    return kTransposed ? (out + pad - tap * dilation) / stride
                       : out * stride + tap * dilation - pad;
  }
  constexpr bool reads(Index out, Index tap) const {
    return links(out, tap) && source(out, tap) >= 0 && source(out, tap) < in;
  }
};
constexpr Axis kDepth = {IN_D, STRIDE_D, DILATION_D, PAD_D};
constexpr Axis kHeight = {IN_H, STRIDE_H, DILATION_H, PAD_H};
constexpr Axis kWidth = {IN_W, STRIDE_W, DILATION_W, PAD_W};

// The part of an image that a block of output lines, all in plane `z`, reads.
struct Band {
  const float* data;
  Index z;
  Index first_line;

  // Where pixel 0 of input line `y` is, in the plane that `tap_z` reads.
  HONE_INLINE const float* line(Index tap_z, Index y) const {
    if constexpr (COPY_INPUT == 0) return data + (kDepth.source(z, tap_z) * IN_H + y) * kLineStride;
    return data + (tap_z * BAND_LINES + y - first_line) * kLineStride + MARGIN * PIXEL_STRIDE;
  }
};

[[maybe_unused]] void copy_line(float* to, const float* from) {
  zero_floats(to, MARGIN * PIXEL_STRIDE);
  to += MARGIN * PIXEL_STRIDE;
  if constexpr (PIXEL_STRIDE == IN_CHANNELS) {
    copy_floats(to, from, IN_W * IN_CHANNELS);
  } else {
    for (Index x = 0; x < IN_W; ++x)
      copy_floats(to + x * PIXEL_STRIDE, from + x * IN_CHANNELS, IN_CHANNELS);
  }
  zero_floats(to + IN_W * PIXEL_STRIDE, (LINE_PIXELS - MARGIN - IN_W) * PIXEL_STRIDE);
}

Band band_of(const float* image, Index z, Range lines, [[maybe_unused]] float* scratch) {
  if constexpr (COPY_INPUT == 0) return {image, z, 0};
  const Index first = max(0, kHeight.source(lines.begin, kTransposed ? FILTER_H - 1 : 0));
  const Index last = min(IN_H - 1, kHeight.source(lines.end - 1, kTransposed ? 0 : FILTER_H - 1));
  // A filter of one line reads only every stride-th one.
  constexpr Index kStep = !kTransposed && FILTER_H == 1 && PAD_H == 0 ? STRIDE_H : 1;
  for (Index tap_z = 0; tap_z < FILTER_D; ++tap_z) {
    if (!kDepth.reads(z, tap_z)) continue;
    for (Index y = first; y <= last; y += kStep) {
      copy_line(scratch + (tap_z * BAND_LINES + y - first) * kLineStride,
                image + (kDepth.source(z, tap_z) * IN_H + y) * IN_W * IN_CHANNELS);
    }
  }
  return {scratch, z, first};
}

// Where the weights of a panel's channel block start.
HONE_INLINE Index weights_at(Index group, Index column, Index channel) {
  return ((group * round_up(kGroupOut, kLanes) + column) * kGroupIn +
          channel * panel_width<kGroupOut>(column)) *
         kTaps;
}

void pack_weights(const float* weights, float* packed, Index part, Index parts) {
  const Range panels = share_of(GROUPS * kPanels, part, parts);
  for (Index panel = panels.begin; panel < panels.end; ++panel) {
    const Index group = panel / kPanels;
    const Index column = panel % kPanels * kPanelColumns;
    const Index width = panel_width<kGroupOut>(column);
    for (Index c = 0; c < kGroupIn; ++c) {
      const Index block = c / DEPTH_BLOCK * DEPTH_BLOCK;
      const Index depth = min(DEPTH_BLOCK, kGroupIn - block);
      float* to = packed + weights_at(group, column, block) + (c - block) * width;
      for (Index k = column; k < column + width; ++k) {
        const Index filter = kTransposed ? (group * kGroupIn + c) * kGroupOut + k
                                         : (group * kGroupOut + k) * kGroupIn + c;
        for (Index tap = 0; tap < kTaps; ++tap) {
          to[tap * depth * width + k - column] = k < kGroupOut ? weights[filter * kTaps + tap] : 0;
        }
      }
    }
  }
}

// Where a tile is. `channel` and `column` count within the group.
struct Place {
  Index line;  // Of the whole output.
  Index x;
  Index group;
  Index channel;
  Index column;
};

template <Index Rows, Index Columns>
struct Pixels {
  __attribute__((noinline)) static void run(const Band& band, const float* weights,
                                            const Place& place, Ahead ahead, const Output& output) {
    const Index depth =
        kGroupIn % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, kGroupIn - place.channel);
    const Index y = place.line % OUT_H;
    RegisterTile<Rows, Columns> tile;
    const Index tap_floats = depth * tile.kWidth;
    _Pragma("GCC unroll 1") for (Index row = 0; row < FILTER_D * FILTER_H; ++row) {
      if (!kDepth.reads(band.z, row / FILTER_H) || !kHeight.reads(y, row % FILTER_H)) continue;
      const float* line = band.line(row / FILTER_H, kHeight.source(y, row % FILTER_H)) +
                          place.group * kGroupIn + place.channel;
      _Pragma("GCC unroll 1") for (Index tap = 0; tap < (kRowOfTapsIsDense ? 1 : FILTER_W); ++tap) {
        if (!kWidth.links(place.x, tap)) continue;
        tile.template accumulate<kRowStride, 1>(line + kWidth.source(place.x, tap) * PIXEL_STRIDE,
                                                weights + (row * FILTER_W + tap) * tap_floats,
                                                kRowOfTapsIsDense ? FILTER_W * depth : depth,
                                                ahead);
      }
    }
    const Index channel = place.group * kGroupOut + place.column;
    // The later phases of a line can be one pixel shorter than the first.
    const Index rows = OUT_W % kPhases == 0 ? Rows : ceil_div(OUT_W - place.x, kPhases);
    tile.template write<kPhases * OUT_CHANNELS>(
        output, (place.line * OUT_W + place.x) * OUT_CHANNELS + channel, channel,
        kOneChannelBlock || place.channel == 0,
        kOneChannelBlock || place.channel + depth == kGroupIn, rows);
  }
};

HONE_INLINE void convolve_block(const Band& band, const float* weights, const Output& output,
                                Range lines, Range panels) {
  const Index group = panels.begin / kPanels;
  const Index first = panels.begin % kPanels * kPanelColumns;
  const Index span = (panels.end - panels.begin) * kPanelColumns;
  for (Index channel = 0; channel < kGroupIn; channel += DEPTH_BLOCK) {
    for (Index tile = 0; tile < (lines.end - lines.begin) * kTilesInLine; ++tile) {
      const Index line = lines.begin + tile / kTilesInLine;
      const Index pixel = tile % kTilesInLine / kPhases * kTileRows;
      const Index x = pixel * kPhases + tile % kPhases;
      for (Index column = first; column < first + span; column += kPanelColumns) {
        const float* next = channel + DEPTH_BLOCK < kGroupIn
                                ? weights + weights_at(group, column, channel + DEPTH_BLOCK)
                                : weights + weights_at(group, column + span, 0);
        run_tile<Pixels, kPhasePixels, kGroupOut>(
            pixel, column, band, weights + weights_at(group, column, channel),
            Place{line, x, group, channel, column},
            Ahead::share(next, DEPTH_BLOCK * kTaps * kPanelColumns, tile), output);
      }
    }
  }
}

void compute(const float* input, const float* weights, const Output& output, float* scratch,
             Index thread) {
  Band band = {};
  Index band_line = -1;
  using Rows = Side<IMAGES * OUT_D, OUT_H, ROW_BLOCK>;
  using Columns = Side<GROUPS, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(thread, [&](Range lines, Range panels) {
    if (band_line != lines.begin) {
      band_line = lines.begin;
      const Index plane = lines.begin / OUT_H;
      band = band_of(input + plane / OUT_D * IN_PIXELS * IN_CHANNELS, plane % OUT_D,
                     {lines.begin - plane * OUT_H, lines.end - plane * OUT_H}, scratch);
    }
    convolve_block(band, weights, output, lines, panels);
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
