// Convolution on channels-first tensors as they lie. With few channels to a group, transposing them
// would take longer than the products. So here the lanes are pixels of a line and the weights are
// broadcast, and a register tile is some output channels of one group by a few vectors of pixels:
//
//   for each block of channels and block of pixels, in either order
//     for each tile of pixels and each tile of channels
//       for each row of taps that meets the input, each input channel and each tap in the row
//         tile += weights[channels] * input[pixels + tap]
//
// Masks keep the padding out, and a stride is a shuffle of several loads. With COPY_INPUT that is
// done once for all the channels of a group, and the vectors wait in scratch.
//
// The weights are packed as [group][tile of channels][row of taps][input channel][tap][channel].
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/convolution.h"
#include "kernels/cpu/device/epilogue.h"
#include "kernels/cpu/device/shuffles.h"

namespace {

constexpr Index kTileChannels = ROWS_PER_TILE;
constexpr Index kTilePixels = VECTORS_PER_TILE * kLanes;
constexpr Index kTilesInGroup = ceil_div(kGroupOut, kTileChannels);
constexpr Index kTilesInLine = ceil_div(OUT_W, kTilePixels);
constexpr Index kTileWords = kTaps * kGroupIn * kTileChannels;
constexpr int kUnroll = UNROLL;

// The last tile of a group is moved back until it is whole. Where it overlaps its neighbour, both
// write the same bits.
constexpr Index first_channel(Index tile) {
  return tile / kTilesInGroup * kGroupOut +
         min(tile % kTilesInGroup * kTileChannels, kGroupOut - kTileChannels);
}

void pack_weights(const Given* weights, Weight* packed, const Parameters& parameters, Index part,
                  Index parts) {
  const Range tiles = share_of(GROUPS * kTilesInGroup, part, parts);
  packed += tiles.begin * kTileWords;
  for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
    for (Index at = 0; at < kTaps * kGroupIn; ++at, packed += kTileChannels) {
      const Index tap = at / (kGroupIn * FILTER_W) * FILTER_W + at % FILTER_W;
      for (Index channel = 0; channel < kTileChannels; channel += kLanes) {
        const Index lanes = lanes_at<kTileChannels>(channel);
        store_units(packed + channel,
                    filter_words(weights, parameters, first_channel(tile) + channel, lanes,
                                 at / FILTER_W % kGroupIn, tap),
                    lanes);
      }
    }
  }
}

template <Index Pixels, Index X, bool Checked>
struct Tile {
  static constexpr Index kVectors = ceil_div(Pixels, kLanes);

  // The inputs of `lanes` output pixels, of which the first reads position `first` of the line.
  HONE_INLINE static Words load_pixels(const Input* line, Index first, Index lanes,
                                       const Parameters& parameters) {
    return Spread<0, STRIDE_W, 1>::from([&](Index window) HONE_INLINED {
      const Index at = first + window * kLanes;
      const Index begin = Checked ? clamp(-at, 0, kLanes) : 0;
      const Index wanted = clamp((lanes - 1) * STRIDE_W + 1 - window * kLanes, 0, kLanes);
      return load_words(line + at, begin, max(begin, Checked ? min(wanted, IN_W - at) : wanted),
                        parameters);
    });
  }

  HONE_INLINE static Words load_tap(const Input* line, Index x, Index tap, Index v,
                                    const Parameters& parameters) {
    return for_lanes(load_pixels(line, kWidth.source(x + v * kLanes, tap),
                                 lanes_at<Pixels>(v * kLanes), parameters));
  }

  // Calls visit(line, index) for each input channel of each row of taps that meets the input. The
  // index counts the taps before it.
  template <class Visit>
  HONE_INLINE static void for_each_line(const Input* planes, const Line& line, Visit visit) {
    HONE_ROLLED for (Index row = 0; row < kTapRows; ++row) {
      if (!line.reads(row)) continue;
      const Input* from = planes + line.source(row) * IN_W;
#pragma GCC unroll kUnroll
      for (Index c = 0; c < kGroupIn; ++c, from += IN_PIXELS)
        visit(from, (row * kGroupIn + c) * FILTER_W);
    }
  }

  // inputs_of(tap, v) gives a vector of pixels.
  template <class Inputs>
  HONE_INLINE static void add_row(Sums (&sums)[kTileChannels][kVectors], const Weight* weights,
                                  Inputs inputs_of) {
    HONE_UNROLL for (Index tap = 0; tap < FILTER_W; ++tap) {
      Words inputs[kVectors];
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) inputs[v] = inputs_of(tap, v);
      const Weight* own = weights + tap * kTileChannels;
      if constexpr (kIndexesLanes) {
        count_to<kTileChannels>([&](auto number) HONE_INLINED {
          constexpr Index kChannel = decltype(number)::kValue;
          constexpr Index kFirst = kChannel / kLanes * kLanes;
          const Words held = load_lanes(own + kFirst, lanes_at<kTileChannels>(kFirst));
          HONE_UNROLL for (Index v = 0; v < kVectors; ++v) sums[kChannel][v] =
              dot_lane<kChannel - kFirst>(held, inputs[v], sums[kChannel][v]);
        });
        continue;
      }
      HONE_UNROLL for (Index channel = 0; channel < kTileChannels; ++channel) {
        const Words weight = splat(read(own + channel));
        HONE_UNROLL for (Index v = 0; v < kVectors; ++v) sums[channel][v] =
            dot(inputs[v], weight, sums[channel][v]);
      }
    }
  }

  __attribute__((noinline)) static void run(const Input* input, const Weight* weights,
                                            const Output& shared, Index line_number, Index given_x,
                                            Range tiles, Word* scratch) {
    const Output output = shared;
    const Index x = X < 0 ? given_x : X;
    const Line line = Line::numbered(line_number);
    for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
      const Input* planes =
          input + (line.image * IN_CHANNELS + tile / kTilesInGroup * kGroupIn) * IN_PIXELS;
      if (COPY_INPUT != 0 && (tile == tiles.begin || tile % kTilesInGroup == 0)) {
        for_each_line(planes, line, [&](const Input* from, Index index) HONE_INLINED {
          HONE_UNROLL for (Index at = 0; at < FILTER_W * kVectors; ++at)
              store(scratch + (index * kVectors + at) * kLanes,
                    load_tap(from, x, at / kVectors, at % kVectors, *output.parameters));
        });
      }
      const Index first = (line.image * OUT_CHANNELS + first_channel(tile)) * OUT_PIXELS +
                          (line.z * OUT_H + line.y) * OUT_W + x;
      // The processor follows only a few of the planes that are written. These are the next tile's
      // lines.
      HONE_UNROLL for (Index i = 0; PREFETCH != 0 && i < kTileChannels; ++i) {
        HONE_UNROLL for (Index at = 0; at < Pixels; at += 64 / sizeof(Result)) __builtin_prefetch(
            static_cast<Result*>(output.values) + first + i * OUT_PIXELS + Pixels + at, 1);
      }
      Sums sums[kTileChannels][kVectors] = {};
      for_each_line(planes, line, [&](const Input* from, Index index) HONE_INLINED {
        add_row(sums, weights + tile * kTileWords + index * kTileChannels,
                [&](Index tap, Index v) HONE_INLINED {
                  return COPY_INPUT != 0 ? load(scratch + ((index + tap) * kVectors + v) * kLanes)
                                         : load_tap(from, x, tap, v, *output.parameters);
                });
      });
      HONE_UNROLL for (Index i = 0; i < kTileChannels; ++i) {
        const Index channel = first_channel(tile) + i;
        const Index at = first + i * OUT_PIXELS;
        HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
          const Index lanes = lanes_at<Pixels>(v * kLanes);
          put(finish(sums[i][v], output, at + v * kLanes, channel, lanes), output, at + v * kLanes,
              lanes);
        }
      }
    }
  }
};

void compute(const Input* input, const void* weights, const Output& output, Word* scratch,
             Index task) {
  using Rows = Side<1, GROUPS * kTilesInGroup, ROW_BLOCK>;
  using Columns = Side<1, IMAGES * OUT_D * OUT_H * kTilesInLine, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(task, [&](Range channels, Range pixels) {
    for (Index at = pixels.begin; at < pixels.end; ++at) {
      const Index tile = at % kTilesInLine;
      run_in_line<Tile, kTilePixels>(tile, input, static_cast<const Weight*>(weights), output,
                                     at / kTilesInLine, tile * kTilePixels, channels, scratch);
    }
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
