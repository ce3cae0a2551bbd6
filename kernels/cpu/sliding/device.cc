// Depthwise convolution with a whole filter in registers. A vector of channels slides along a few
// output lines at once, so each input is loaded once, and a sum is stored as soon as it is whole:
//
//   for each block of lines and block of channels, in either order
//     for each tile of lines, each run of pixels and each vector of channels
//       for each pixel
//         add the input columns that it is the first to read to its sums, and to earlier pixels'
//         finish the earliest of those
//
// The last vector of channels is moved back until it is whole. Where it overlaps its neighbour,
// both write the same bits. The weights are packed as [vector of channels][tap][lane].
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/convolution.h"
#include "kernels/cpu/device/epilogue.h"

namespace {

constexpr Index kLines = ROWS_PER_TILE;
constexpr Index kInputLines = (kLines - 1) * STRIDE_H + FILTER_H;
constexpr Index kTiles = ceil_div(OUT_H, kLines);
constexpr Index kVectors = ceil_div(GROUPS, kLanes);
constexpr Index kUsedLanes = min(kLanes, GROUPS);
constexpr Index kRuns = ceil_div(OUT_W, PIXEL_BLOCK);
constexpr Index kOpen = ceil_div(FILTER_W, STRIDE_W);  // So many pixels have a part of their sums.
constexpr Index kColumns = min(STRIDE_W, FILTER_W);
constexpr int kUnroll = UNROLL;

constexpr Index first_channel(Index vector) {
  return GROUPS % kLanes == 0 ? vector * kLanes : min(vector * kLanes, GROUPS - kUsedLanes);
}

void pack_weights(const Given* weights, Weight* packed, const Parameters& parameters, Index part,
                  Index parts) {
  const Range vectors = share_of(kVectors, part, parts);
  for (Index at = vectors.begin * kTaps; at < vectors.end * kTaps; ++at) {
    store_units(packed + at * kLanes, filter_words(weights, parameters, first_channel(at / kTaps),
                                                   kUsedLanes, 0, at % kTaps));
  }
}

// This is one vector of channels on its way along a run of pixels.
template <bool Checked>
struct Slider {
  const Input* input;  // It points at the next column, in the first of the tile's input lines.
  Index column;
  Uint lines_read;  // Each input line that is no padding has a bit.
  Index lines;
  Index at;  // The next sums that are finished go here.
  Index channel;
  const Output& output;
  Vec weights[kTaps] = {};
  Vec sums[kLines][kOpen] = {};  // The earlier a pixel, the higher its index.

  // Adds the next columns to the sums from `First` up to `End`.
  template <Index First, Index End, bool MeetsPadding>
  HONE_INLINE void add_columns() {
    HONE_UNROLL for (Index x = 0; x < kColumns; ++x) {
      if (x + First * STRIDE_W >= FILTER_W || (MeetsPadding && !kWidth.holds(column + x))) continue;
      HONE_UNROLL for (Index y = 0; y < kInputLines; ++y) {
        if (y % STRIDE_H >= FILTER_H || (Checked && (lines_read >> y & 1) == 0)) continue;
        Vec values = load_floats<kInputType>(input + (y * IN_W + x) * IN_PITCH, 0, kUsedLanes);
#if HONE_X86_BITS > 0
        __asm__("" : "+v"(values));  // Or each product would load them anew.
#endif
        HONE_UNROLL for (Index i = 0; i < kLines * (End - First); ++i) {
          const Index line = i / (End - First);
          const Index open = First + i % (End - First);
          const Index down = y - line * STRIDE_H;
          const Index across = x + open * STRIDE_W;
          if (down >= 0 && down < FILTER_H && across < FILTER_W)
            sums[line][open] =
                multiply_add(values, weights[down * FILTER_W + across], sums[line][open]);
        }
      }
    }
  }

  HONE_INLINE void finish_pixel() {
    Vec values[kLines] = {};
    HONE_UNROLL for (Index line = 0; line < kLines; ++line) {
      if (!Checked || line < lines) {
        values[line] = begin_finishing(sums[line][kOpen - 1], output, at + line * OUT_W * OUT_PITCH,
                                       channel, kUsedLanes);
      }
    }
    end_finishing(values);
    HONE_UNROLL for (Index line = 0; line < kLines; ++line) {
      if (!Checked || line < lines)
        put(values[line], output, at + line * OUT_W * OUT_PITCH, kUsedLanes);
    }
    at += OUT_PITCH;
  }

  template <Index First, Index End, bool MeetsPadding>
  HONE_INLINE void step() {
    add_columns<First, End, MeetsPadding>();
    if constexpr (End == kOpen) finish_pixel();
    HONE_UNROLL for (Index line = 0; line < kLines; ++line) {
      HONE_UNROLL for (Index open = kOpen - 1; open > 0; --open) sums[line][open] =
          sums[line][open - 1];
      sums[line][0] = Vec{};
    }
    input += STRIDE_W * IN_PITCH;
    column += STRIDE_W;
  }
};

// The channels walk memory with strides that the processor does not foresee. So each fetches its
// share, in the order of memory, of what the next run of pixels will read and write.
struct Ahead {
  const Input* input;
  const Stored* output;

  HONE_INLINE void advance() {
    constexpr Index kFirstNew = max(0, FILTER_H - STRIDE_H);
    HONE_UNROLL for (Index y = kFirstNew; PREFETCH >= 1 && y < kInputLines; ++y) {
      HONE_UNROLL for (Index x = 0; x < STRIDE_W * kLanes; x += 64 / sizeof(Input))
          __builtin_prefetch(input + y * IN_W * IN_PITCH + x, 0, 2);
    }
    HONE_UNROLL for (Index line = 0; PREFETCH == 2 && line < kLines; ++line)
        __builtin_prefetch(output + line * OUT_W * OUT_PITCH, 1);
    input += STRIDE_W * kLanes;
    output += kLanes;
  }
};

// A tile is `Checked` if some of its lines are padding, or are beyond the output.
template <bool Checked>
__attribute__((noinline)) void slide(const Input* input, const Weight* weights, const Output output,
                                     Index tile, Range pixels, Range vectors) {
  const Index image = tile / kTiles;
  const Index top = tile % kTiles * kLines;
  const Index y = kHeight.source(top, 0);
  const Index first_line = clamp(-y, 0, kInputLines);
  const Uint lines_read = (1U << clamp(IN_H - y, first_line, kInputLines)) - (1U << first_line);
  const Index count = pixels.end - pixels.begin;
  const Index column = kWidth.source(pixels.begin, 0);
  const Index at = ((image * OUT_H + top) * OUT_W + pixels.begin) * OUT_PITCH;
  input += ((image * IN_H + y) * IN_W + column) * IN_PITCH;
  // The next run is beside this one, or else begins the next tile.
  const Index down = pixels.end == OUT_W ? kLines : 0;
  const Index across = pixels.end == OUT_W ? -pixels.begin : count;
  Ahead ahead = {input + (down * STRIDE_H * IN_W + across * STRIDE_W + PAD_W) * IN_PITCH +
                     vectors.begin * count * STRIDE_W * kLanes,
                 static_cast<const Stored*>(output.values) + at +
                     (down * OUT_W + across) * OUT_PITCH + vectors.begin * count * kLanes};
  constexpr bool kMiddleMeetsPadding =
      kWidth.source(kOpen - 1, 0) < 0 || kWidth.source(OUT_W - 1, kColumns - 1) >= IN_W;
  HONE_ROLLED for (Index vector = vectors.begin; vector < vectors.end; ++vector) {
    const Index channel = first_channel(vector);
    Slider<Checked> slider = {input + channel, column,  lines_read, OUT_H - top,
                              at + channel,    channel, output};
    HONE_UNROLL for (Index tap = 0; tap < kTaps; ++tap) slider.weights[tap] =
        load_weights(weights + (vector * kTaps + tap) * kLanes);
    count_to<kOpen - 1>([&](auto i) HONE_INLINED {
      ahead.advance();
      slider.template step<0, decltype(i)::kValue + 1, true>();
    });
#pragma GCC unroll kUnroll
    for (Index x = kOpen - 1; x < count; ++x) {
      ahead.advance();
      slider.template step<0, kOpen, kMiddleMeetsPadding>();
    }
    count_to<kOpen, 1>(
        [&](auto i) HONE_INLINED { slider.template step<decltype(i)::kValue, kOpen, true>(); });
  }
}

void compute(const Input* input, const void* weights, const Output& output, Word*, Index task) {
  using Rows = Side<IMAGES, kTiles, ROW_BLOCK>;
  using Columns = Side<1, kVectors, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(task, [&](Range tiles, Range vectors) {
    for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      const Index top = tile % kTiles * kLines;
      const bool is_inside = top + kLines <= OUT_H && kHeight.source(top, 0) >= 0 &&
                             kHeight.source(top + kLines - 1, FILTER_H - 1) < IN_H;
      for (Index run = 0; run < kRuns; ++run) {
        (is_inside ? slide<false> : slide<true>)(input, static_cast<const Weight*>(weights), output,
                                                 tile, share_of(OUT_W, run, kRuns), vectors);
      }
    }
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
