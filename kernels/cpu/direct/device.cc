// Direct convolution as an implicit GEMM, for one to three axes, with groups, plain or transposed.
// A register tile is some pixels of one output line by a panel of output channels:
//
//   for each block of lines and block of panels, in either order
//     for each block of input channels
//       for each line and each phase of it, whose taps that meet the input are listed
//         for each tile in it and each panel
//           for each listed tap:  tile += input[pixels + tap, channels] * panel[tap]
//
// Tiles cover only the live pixels of a line, whose windows meet the input. Where a plane has only
// one line, as in audio, a block is some tiles of it.
//
// Taps that fall above or below the input are skipped. To the left and right a tile's pixels differ
// in that, so a few groups' channels of what a block reads are first copied to scratch, with zeros
// for the padding. The copy also converts them to words.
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
constexpr Index kTapWords = round_up(kGroupWords, kDepthLanes);
constexpr Index kPanelRows = kTaps * (kTapWords + (kHasOffsets ? 1 : 0));
constexpr Index kTilesInPhase = ceil_div(LIVE_PIXELS, kTileRows);
constexpr bool kCutsLines = OUT_H == 1;
constexpr bool kOneChannelBlock = DEPTH_BLOCK >= kGroupWords;
constexpr Index kPixelUnits = units_of(IN_PITCH);

// Of the input as the tiles see it, copied or not.
constexpr Index kLineStride = LINE_PIXELS * PIXEL_STRIDE;
constexpr Index kRowStride = PIXEL_STRIDE * kPixelStep;

// Where the taps of a filter's row read adjacent memory, they make one long reduction. That is what
// keeps a first layer's three channels from drowning in loop overhead.
constexpr bool kRowOfTapsIsDense = !kTransposed && DILATION_W == 1 && PIXEL_STRIDE == kGroupWords &&
                                   kTapWords == kGroupWords && kOneChannelBlock;

// The part of an image that a block of the output, all in plane `z`, reads for BAND_GROUPS groups.
struct Band {
  const Word* data;
  Index z;
  Index first_line;

  // Where pixel 0 of input line `y` is or would be, in the plane that `tap_z` reads.
  HONE_INLINE const Word* line(Index tap_z, Index y) const {
    if constexpr (COPY_INPUT == 0) return data + (kDepth.source(z, tap_z) * IN_H + y) * kLineStride;
    return data + (tap_z * BAND_LINES + y - first_line) * kLineStride;
  }
};

// Copies the pixels from `left` on, which may be outside the line.
[[maybe_unused]] void copy_line(Word* to, const Input* from, Index left, Index group,
                                const Parameters& parameters) {
  if constexpr (!kCutsLines) left = -MARGIN;
  const Index begin = clamp(-left, 0, LINE_PIXELS);
  const Index end = clamp(IN_W - left, begin, LINE_PIXELS);
  from += (left + begin) * kPixelUnits;
  zero_fill(to, begin * PIXEL_STRIDE);
  constexpr Index kChannels = BAND_GROUPS * kGroupIn;
  if constexpr (PIXEL_STRIDE * kPerWord == IN_PITCH && kChannels == IN_PITCH) {
    stage_words(to + begin * PIXEL_STRIDE, from, 0, (end - begin) * kChannels, parameters);
  } else {
    for (Index x = begin; x < end; ++x, from += kPixelUnits)
      stage_words(to + x * PIXEL_STRIDE, from, GROUPS == BAND_GROUPS ? 0 : group * kGroupIn,
                  kChannels, parameters);
  }
  zero_fill(to + end * PIXEL_STRIDE, (LINE_PIXELS - end) * PIXEL_STRIDE);
}

HONE_INLINE Band band_of(const Input* image, Index z, Range lines, Index tile, Index group,
                         Word* scratch, const Parameters& parameters) {
  if constexpr (COPY_INPUT == 0)
    return {reinterpret_cast<const Word*>(image) + group * kGroupWords, z, 0};
  const Index first = max(0, kHeight.source(lines.begin, kTransposed ? FILTER_H - 1 : 0));
  const Index last = min(IN_H - 1, kHeight.source(lines.end - 1, kTransposed ? 0 : FILTER_H - 1));
  const Index left = tile * kTileRows * kPixelStep - MARGIN;
  // A filter of one line reads only every stride-th one.
  constexpr Index kStep = !kTransposed && FILTER_H == 1 && PAD_H == 0 ? STRIDE_H : 1;
  for (Index tap_z = 0; tap_z < FILTER_D; ++tap_z) {
    if (!kDepth.reads(z, tap_z)) continue;
    for (Index y = first; y <= last; y += kStep) {
      copy_line(scratch + (tap_z * BAND_LINES + y - first) * kLineStride,
                image + (kDepth.source(z, tap_z) * IN_H + y) * IN_W * kPixelUnits, left, group,
                parameters);
    }
  }
  return {scratch - left * PIXEL_STRIDE, z, first};
}

// Where the weights of a panel's channel block start.
HONE_INLINE Index weights_at(Index group, Index column, Index step) {
  return (group * round_up(kGroupOut, kVectorColumns) + column) * kPanelRows +
         step * panel_width<kGroupOut>(column) * kTaps;
}

// Packs a vector of output channels, which is `place` columns into the panel at `column`.
HONE_INLINE void pack_columns(const Given* weights, Weight* packed, const Parameters& parameters,
                              Index group, Index column, Index place) {
  const Index channel = group * kGroupOut + column + place;
  const Index lanes = columns_at<kGroupOut>(column + place);
  const Index width = panel_width<kGroupOut>(column);
  for (Index first = 0; first < kGroupWords; first += DEPTH_BLOCK) {
    const Index depth = min(DEPTH_BLOCK, kGroupWords - first);
    for (Index tap = 0; tap < kTaps; ++tap) {
      Weight* run =
          packed + weights_at(group, column, first) + tap * round_up(depth, kDepthLanes) * width;
      HONE_ROLLED for (Index step = 0; step < depth; ++step) {
        store_step(run, width, step, place,
                   filter_words(weights, parameters, channel, lanes, first + step, tap));
      }
      pad_steps(run, width, depth, place);
      if constexpr (kHasOffsets) {
        pack_offsets(packed + weights_at(group, column, kTapWords) + tap * width, run, width, place,
                     kGroupIn, channel, parameters);
      }
      if constexpr (!kRowOfTapsIsDense) pair_steps(run + place, width, depth);
    }
  }
  constexpr Index kRun = FILTER_W * kGroupWords;
  for (Index step = 0; kRowOfTapsIsDense && step < kTaps * kGroupWords; step += kRun)
    pair_steps(packed + weights_at(group, column, 0) + place + step * width, width, kRun);
}

void pack_weights(const Given* weights, Weight* packed, const Parameters& parameters, Index part,
                  Index parts) {
  const Range panels = share_of(GROUPS * kPanels, part, parts);
  for (Index panel = panels.begin; panel < panels.end; ++panel) {
    const Index column = panel % kPanels * kPanelColumns;
    const Index width = panel_width<kGroupOut>(column);
    HONE_ROLLED for (Index place = 0; place < width; place += kLanes)
        pack_columns(weights, packed, parameters, panel / kPanels, column, place);
  }
}

// Calls visit(row of taps, tap in it) for each of the first `Taps` in a row that meets the input.
template <Index Taps, class Visit>
HONE_INLINE void for_each_tap(const Line& line, Index x, Visit visit) {
  HONE_ROLLED for (Index row = 0; row < kTapRows; ++row) {
    if (!line.reads(row)) continue;
    HONE_ROLLED for (Index tap = 0; tap < Taps; ++tap) {
      if (kWidth.links(x, tap)) visit(row, tap);
    }
  }
}

// Adjacent words that the first pixel of a phase reads, from this tap on.
struct __attribute__((may_alias)) Run {
  const Word* input;
  Index tap;
};

// One phase of an output line, with a block of input channels and some panels of one group.
struct Pass {
  const Run* runs;
  const Run* runs_end;
  const Weight* weights;
  Index line;  // This counts the lines of the whole output.
  Index phase;
  Index group;
  Index step;
  Range panels;
  Index earlier_tiles;  // So many of the block came before a tile of this pass, less its number.
};

template <Index Rows>
struct Tiles {
  template <Index Columns>
  HONE_INLINE static void add_offsets(RegisterTile<Rows, Columns>& tile, const Weight* offsets,
                                      const Line& line, Index x) {
    RegisterTile<1, Columns> shared;  // Of the taps at which no pixel of the tile is in a margin.
    for_each_tap<FILTER_W>(line, x, [&](Index row, Index tap) HONE_INLINED {
      const Weight* own = offsets + (row * FILTER_W + tap) * tile.kWidth;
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

  template <Index Columns>
  HONE_INLINE static void convolve(const Pass& pass, Index number, Index column,
                                   const Output& output) {
    using Tile = RegisterTile<Rows, Columns>;
    const Index step = kOneChannelBlock ? 0 : pass.step;
    const Index depth =
        kGroupWords % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, kGroupWords - step);
    const Index steps = kRowOfTapsIsDense ? FILTER_W * depth : depth;
    const Index group = GROUPS == 1 ? 0 : pass.group;
    const Index channel = group * kGroupOut + column;
    const Index x = FIRST_LIVE + number * kTileRows * kPhases + pass.phase;
    const Index further = number * kTileRows * kRowStride;
    const Index at = (pass.line * OUT_W + x) * OUT_PITCH + channel;
    const Weight* weights = pass.weights + weights_at(group, column, step);
    const Index span = (pass.panels.end - pass.panels.begin) * kPanelColumns;
    auto ahead = Lookahead<ROW_BLOCK * kPhases*(kCutsLines ? 1 : kTilesInPhase)>::share(
        pass.weights + (step + DEPTH_BLOCK < kGroupWords
                            ? weights_at(group, column, step + DEPTH_BLOCK)
                            : weights_at(group, column + span, 0)),
        DEPTH_BLOCK * kTaps * Tile::kWidth, pass.earlier_tiles + number);
    Tile tile;
    Tile::template claim<kPhases * OUT_PITCH>(output, at);
    HONE_ROLLED for (const Run* run = pass.runs; run < pass.runs_end; ++run) {
      tile.template accumulate<kRowStride, 1>(
          run->input + further, weights + run->tap * round_up(depth, kDepthLanes) * Tile::kWidth,
          steps, ahead);
    }
    tile.settle();
    correct(tile.sums, channel, *output.parameters, [&](Index pixel) HONE_INLINED {
      Sums total{};
      HONE_ROLLED for (const Run* run = pass.runs; run < pass.runs_end; ++run) total =
          add_inputs(run->input + further + pixel * kRowStride, steps, total);
      return total;
    });
    if constexpr (kHasOffsets)
      add_offsets(tile, weights + kTaps * kTapWords * Tile::kWidth, Line::numbered(pass.line), x);
    // The later phases of a line can be one pixel shorter than the first.
    const Index rows = OUT_W % kPhases == 0 ? Rows : ceil_div(OUT_W - x, kPhases);
    tile.template write<kPhases * OUT_PITCH>(output, at, channel, kOneChannelBlock || step == 0,
                                             kOneChannelBlock || step + depth == kGroupWords, rows);
  }

  HONE_TILE_LOOP static void run(Range tiles, const Pass pass, const Output output) {
    HONE_ROLLED for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      for_each_panel<kGroupOut>(pass.panels, [&](auto columns, Index column) HONE_INLINED {
        call_tile<DEPTH_BLOCK * kTaps>([&, tile, column]() HONE_INLINED {
          convolve<decltype(columns)::kValue>(pass, tile, column, output);
        });
      });
    }
  }
};

// Writes the pixels of a line that read nothing but padding, and lie beside these tiles.
[[maybe_unused]] void write_margins(const Output& output, Index line, Range tiles, Index group,
                                    Range panels) {
  for (Index x = tiles.begin == 0 ? 0 : FIRST_LIVE;
       x < (tiles.end == kTilesInPhase ? OUT_W : FIRST_LIVE); ++x) {
    if (x >= FIRST_LIVE && x < FIRST_LIVE + LIVE_PIXELS) continue;
    for_each_panel<kGroupOut>(panels, [&](auto columns, Index column) HONE_INLINED {
      const Index channel = group * kGroupOut + column;
      RegisterTile<1, decltype(columns)::kValue> zeros;
      zeros.template write<0>(output, (line * OUT_W + x) * OUT_PITCH + channel, channel, true,
                              true);
    });
  }
}

HONE_INLINE void convolve_block(const Band& band, const Weight* weights, const Output& output,
                                Range lines, Range tiles, Index group, Range panels, Run* runs) {
  for (Index step = 0; step < kGroupWords; step += DEPTH_BLOCK) {
    for (Index at = 0; at < (lines.end - lines.begin) * kPhases; ++at) {
      const Index number = lines.begin + at / kPhases;
      const Index phase = at % kPhases;
      const Line line = {0, band.z, number % OUT_H};
      if constexpr (!kTransposed && LIVE_PIXELS < OUT_W) {
        if (step == 0) write_margins(output, number, tiles, group, panels);
      }
      Run* end = runs;
      for_each_tap<kRowOfTapsIsDense ? 1 : FILTER_W>(
          line, phase, [&](Index row, Index tap) HONE_INLINED {
            *end++ = {band.line(row / FILTER_H, kHeight.source(line.y, row % FILTER_H)) +
                          kWidth.source(FIRST_LIVE + phase, tap) * PIXEL_STRIDE +
                          group % BAND_GROUPS * kGroupWords + step,
                      row * FILTER_W + tap};
          });
      run_tiles<Tiles, LIVE_PIXELS>(tiles,
                                    Pass{runs, end, weights, number, phase, group, step, panels,
                                         at * (tiles.end - tiles.begin) - tiles.begin},
                                    output);
    }
  }
}

void compute(const Input* input, const void* weights, const Output& output, Word* scratch,
             Index task) {
  Band band = {};
  Index banded = -1;
  using Rows = Side<IMAGES * OUT_D, kCutsLines ? kTilesInPhase : OUT_H, ROW_BLOCK>;
  using Columns = Side<GROUPS, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(task, [&](Range units, Range panels) HONE_INLINED {
    const Index count = units.end - units.begin;
    const Index line = kCutsLines ? units.begin / kTilesInPhase : units.begin;
    const Range lines = {line, line + (kCutsLines ? 1 : count)};
    const Index tile = kCutsLines ? units.begin % kTilesInPhase : 0;
    const Index group = panels.begin / kPanels;
    const Index first_group = group / BAND_GROUPS * BAND_GROUPS;
    if (banded != units.begin * GROUPS + first_group) {
      banded = units.begin * GROUPS + first_group;
      const Line first = Line::numbered(line);
      band = band_of(input + first.image * IN_PIXELS * kPixelUnits, first.z,
                     {first.y, first.y + lines.end - lines.begin}, tile, first_group,
                     scratch + BAND_AT, *output.parameters);
    }
    convolve_block(band, static_cast<const Weight*>(weights), output, lines,
                   {tile, kCutsLines ? tile + count : kTilesInPhase}, group,
                   {panels.begin - group * kPanels, panels.end - group * kPanels},
                   reinterpret_cast<Run*>(scratch));
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
