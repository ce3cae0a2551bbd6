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
// The copy also converts them to words, with each group starting on a word.
//
// The weights are packed as [group][panel][channel block][tap][step][panel width], and a panel ends
// with its taps' offsets.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/convolution.h"
#include "kernels/cpu/device/copy.h"
#include "kernels/cpu/device/corrections.h"
#include "kernels/cpu/device/register_tile.h"

namespace {

constexpr Index kPanels = ceil_div(kGroupOut, kPanelColumns);
constexpr Index kPanelRows = kTaps * (kGroupWords + (kHasOffsets ? 1 : 0));
constexpr Index kTilesInLine = kPhases * ceil_div(kPhasePixels, kTileRows);
constexpr bool kOneChannelBlock = DEPTH_BLOCK >= kGroupWords;
constexpr Index kPixelUnits = units_of(IN_PITCH);

// Of the input as the tiles see it, copied or not.
constexpr Index kLineStride = LINE_PIXELS * PIXEL_STRIDE;
constexpr Index kRowStride = PIXEL_STRIDE * kPixelStep;

// Where the taps of a filter's row read adjacent memory, they make one long reduction. That is what
// keeps a first layer's three channels from drowning in loop overhead.
constexpr bool kRowOfTapsIsDense =
    !kTransposed && DILATION_W == 1 && PIXEL_STRIDE == kGroupWords && kOneChannelBlock;

using Ahead = Lookahead<ROW_BLOCK * kTilesInLine>;

// The part of an image that a block of output lines, all in plane `z`, reads.
struct Band {
  const Word* data;
  Index z;
  Index first_line;

  // Where pixel 0 of input line `y` is, in the plane that `tap_z` reads.
  HONE_INLINE const Word* line(Index tap_z, Index y) const {
    if constexpr (COPY_INPUT == 0) return data + (kDepth.source(z, tap_z) * IN_H + y) * kLineStride;
    return data + (tap_z * BAND_LINES + y - first_line) * kLineStride + MARGIN * PIXEL_STRIDE;
  }
};

[[maybe_unused]] void copy_line(Word* to, const Input* from, const Parameters& parameters) {
  constexpr Index kRuns = kGroupIn % kPerWord == 0 ? 1 : GROUPS;  // In a pixel.
  zero_fill(to, MARGIN * PIXEL_STRIDE);
  to += MARGIN * PIXEL_STRIDE;
  if constexpr (PIXEL_STRIDE * kPerWord == IN_CHANNELS && IN_PITCH == IN_CHANNELS) {
    stage_words(to, from, 0, IN_W * IN_CHANNELS, parameters);
  } else {
    for (Index x = 0; x < IN_W; ++x) {
      for (Index run = 0; run < kRuns; ++run) {
        stage_words(to + x * PIXEL_STRIDE + run * kGroupWords, from + x * kPixelUnits,
                    run * kGroupIn, IN_CHANNELS / kRuns, parameters);
      }
    }
  }
  zero_fill(to + IN_W * PIXEL_STRIDE, (LINE_PIXELS - MARGIN - IN_W) * PIXEL_STRIDE);
}

Band band_of(const Input* image, Index z, Range lines, Word* scratch,
             const Parameters& parameters) {
  if constexpr (COPY_INPUT == 0) return {reinterpret_cast<const Word*>(image), z, 0};
  const Index first = max(0, kHeight.source(lines.begin, kTransposed ? FILTER_H - 1 : 0));
  const Index last = min(IN_H - 1, kHeight.source(lines.end - 1, kTransposed ? 0 : FILTER_H - 1));
  // A filter of one line reads only every stride-th one.
  constexpr Index kStep = !kTransposed && FILTER_H == 1 && PAD_H == 0 ? STRIDE_H : 1;
  for (Index tap_z = 0; tap_z < FILTER_D; ++tap_z) {
    if (!kDepth.reads(z, tap_z)) continue;
    for (Index y = first; y <= last; y += kStep) {
      copy_line(scratch + (tap_z * BAND_LINES + y - first) * kLineStride,
                image + (kDepth.source(z, tap_z) * IN_H + y) * IN_W * kPixelUnits, parameters);
    }
  }
  return {scratch, z, first};
}

// Where the weights of a panel's channel block start.
HONE_INLINE Index weights_at(Index group, Index column, Index step) {
  return (group * round_up(kGroupOut, kLanes) + column) * kPanelRows +
         step * panel_width<kGroupOut>(column) * kTaps;
}

void pack_weights(const Given* weights, Weight* packed, const Parameters& parameters, Index part,
                  Index parts) {
  constexpr Index kVectors = ceil_div(kGroupOut, kLanes);
  const Range vectors = share_of(GROUPS * kVectors, part, parts);
  for (Index vector = vectors.begin; vector < vectors.end; ++vector) {
    const Index group = vector / kVectors;
    const Index column = vector % kVectors * kLanes;
    const Index channel = group * kGroupOut + column;
    const Index panel = column / kPanelColumns * kPanelColumns;
    const Index width = panel_width<kGroupOut>(panel);
    const auto block_at = [&](Index step) {
      return packed + weights_at(group, panel, step) + column - panel;
    };
    for (Index step = 0; step < kGroupWords; ++step) {
      const Index block = step / DEPTH_BLOCK * DEPTH_BLOCK;
      const Index depth = min(DEPTH_BLOCK, kGroupWords - block);
      for (Index tap = 0; tap < kTaps; ++tap) {
        store_units(
            block_at(block) + (tap * depth + step - block) * width,
            filter_words(weights, parameters, channel, lanes_at<kGroupOut>(column), step, tap));
      }
    }
    for (Index tap = 0; kHasOffsets && tap < kTaps; ++tap) {
      pack_offsets(block_at(kGroupWords) + tap * width, block_at(0) + tap * kGroupWords * width,
                   width, kGroupIn, channel, parameters);
    }
    constexpr Index kRun = (kRowOfTapsIsDense ? FILTER_W : 1) * kGroupWords;
    for (Index step = 0; step < kTaps * kGroupWords; step += kRun)
      pair_steps(block_at(0) + step * width, width, kRun);
  }
}

// Where a tile is. `step` and `column` count within the group.
struct Place {
  Index line;  // Of the whole output.
  Index x;
  Index group;
  Index step;
  Index column;
};

template <Index Rows, Index Columns>
struct Pixels {
  using Tile = RegisterTile<Rows, Columns>;

  // Calls visit(row of taps, tap in it) for each of the first `Taps` in a row that meets the input.
  template <Index Taps, class Visit>
  HONE_INLINE static void for_each_tap(const Line& line, Index x, Visit visit) {
    HONE_ROLLED for (Index row = 0; row < kTapRows; ++row) {
      if (!line.reads(row)) continue;
      HONE_ROLLED for (Index tap = 0; tap < Taps; ++tap) {
        if (kWidth.links(x, tap)) visit(row, tap);
      }
    }
  }

  HONE_INLINE static void add_offsets(Tile& tile, const Weight* offsets, const Line& line,
                                      Index x) {
    RegisterTile<1, Columns> shared;  // Of the taps at which no pixel of the tile is in a margin.
    for_each_tap<FILTER_W>(line, x, [&](Index row, Index tap) HONE_INLINED {
      const Weight* own = offsets + (row * FILTER_W + tap) * Tile::kWidth;
      const Index first = kWidth.source(x, tap);
      if (first >= 0 && first + (Rows - 1) * kPixelStep < IN_W) {
        shared.for_each([&](Sums& sum, Index, Index lane)
                            HONE_INLINED { sum += as<Sums>(load_weights(own + lane)); });
        return;
      }
      tile.for_each([&](Sums& sum, Index pixel, Index lane) HONE_INLINED {
        if (kWidth.holds(first + pixel * kPixelStep)) sum += as<Sums>(load_weights(own + lane));
      });
    });
    tile.for_each([&](Sums& sum, Index, Index lane)
                      HONE_INLINED { sum += shared.sums[0][lane / kLanes]; });
  }

  __attribute__((noinline)) static void run(const Band& band, const Weight* weights,
                                            const Place& place, Ahead ahead, const Output& output) {
    const Index depth =
        kGroupWords % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, kGroupWords - place.step);
    const Line line = {0, band.z, place.line % OUT_H};
    const Index channel = place.group * kGroupOut + place.column;
    // Calls visit(input, tap, steps) for each run of adjacent words that the first pixel reads.
    const auto for_each_run = [&](auto visit) HONE_INLINED {
      for_each_tap<kRowOfTapsIsDense ? 1 : FILTER_W>(
          line, place.x, [&](Index row, Index tap) HONE_INLINED {
            visit(band.line(row / FILTER_H, kHeight.source(line.y, row % FILTER_H)) +
                      kWidth.source(place.x, tap) * PIXEL_STRIDE + place.group * kGroupWords +
                      place.step,
                  row * FILTER_W + tap, kRowOfTapsIsDense ? FILTER_W * depth : depth);
          });
    };
    const Index at = (place.line * OUT_W + place.x) * OUT_PITCH + channel;
    Tile tile;
    Tile::template claim<kPhases * OUT_PITCH>(output, at);
    for_each_run([&](const Word* input, Index tap, Index steps) HONE_INLINED {
      tile.template accumulate<kRowStride, 1>(input, weights + tap * depth * Tile::kWidth, steps,
                                              ahead);
    });
    tile.settle();
    correct(tile.sums, channel, *output.parameters, [&](Index pixel) HONE_INLINED {
      Sums total{};
      for_each_run([&](const Word* input, Index, Index steps) HONE_INLINED {
        total = add_inputs(input + pixel * kRowStride, steps, total);
      });
      return total;
    });
    if constexpr (kHasOffsets)
      add_offsets(tile, weights + kTaps * kGroupWords * Tile::kWidth, line, place.x);
    // The later phases of a line can be one pixel shorter than the first.
    const Index rows = OUT_W % kPhases == 0 ? Rows : ceil_div(OUT_W - place.x, kPhases);
    tile.template write<kPhases * OUT_PITCH>(
        output, at, channel, kOneChannelBlock || place.step == 0,
        kOneChannelBlock || place.step + depth == kGroupWords, rows);
  }
};

HONE_INLINE void convolve_block(const Band& band, const Weight* weights, const Output& output,
                                Range lines, Range panels) {
  const Index group = panels.begin / kPanels;
  const Index first = panels.begin % kPanels * kPanelColumns;
  const Index span = (panels.end - panels.begin) * kPanelColumns;
  for (Index step = 0; step < kGroupWords; step += DEPTH_BLOCK) {
    for (Index tile = 0; tile < (lines.end - lines.begin) * kTilesInLine; ++tile) {
      const Index line = lines.begin + tile / kTilesInLine;
      const Index pixel = tile % kTilesInLine / kPhases * kTileRows;
      const Index x = pixel * kPhases + tile % kPhases;
      for (Index column = first; column < first + span; column += kPanelColumns) {
        const Weight* next = step + DEPTH_BLOCK < kGroupWords
                                 ? weights + weights_at(group, column, step + DEPTH_BLOCK)
                                 : weights + weights_at(group, column + span, 0);
        run_tile<Pixels, kPhasePixels, kGroupOut>(
            pixel, column, band, weights + weights_at(group, column, step),
            Place{line, x, group, step, column},
            Ahead::share(next, DEPTH_BLOCK * kTaps * kPanelColumns, tile), output);
      }
    }
  }
}

void compute(const Input* input, const void* weights, const Output& output, Word* scratch,
             Index task) {
  Band band = {};
  Index band_line = -1;
  using Rows = Side<IMAGES * OUT_D, OUT_H, ROW_BLOCK>;
  using Columns = Side<GROUPS, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(task, [&](Range lines, Range panels) {
    if (band_line != lines.begin) {
      band_line = lines.begin;
      const Line first = Line::numbered(lines.begin);
      band = band_of(input + first.image * IN_PIXELS * kPixelUnits, first.z,
                     {first.y, first.y + lines.end - lines.begin}, scratch, *output.parameters);
    }
    convolve_block(band, static_cast<const Weight*>(weights), output, lines, panels);
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
