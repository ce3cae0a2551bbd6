// Convolution with groups narrower than a vector, depthwise included. A vector of sums spans a
// bundle of whole groups, where broadcasting one input would leave most lanes idle. For 4 channels
// a group:
//
//   a pixel's inputs    | a0 a1 a2 a3 | b0 b1 b2 b3 | c0 c1 c2 c3 | ...
//   spread for step 1   | a1 a1 a1 a1 | b1 b1 b1 b1 | c1 c1 c1 c1 | ...   times a vector of weights
//
// A register tile is a few such vectors, a panel, for some pixels of a line:
//
//   for each block of lines and block of panels, in either order
//     for each tile of a line, each line and each panel       what lines share stays in L1
//       for each row of taps that meets the input, each bundle, and each step of a group's inputs
//         spread each input pixel once, and add it to every sum that the row's taps link it to
//
// The input is read where it lies, and padding is skipped. The last bundle and the last panel are
// moved back until they are whole, so no mask depends on the position; where one overlaps its
// neighbour, both write the same bits.
//
// The weights are packed as [bundle][row of taps][step][tap in the row][lane].
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/convolution.h"
#include "kernels/cpu/device/epilogue.h"
#include "kernels/cpu/device/prefetch.h"
#include "kernels/cpu/device/shuffles.h"
#include "kernels/cpu/grouped/arm_depthwise.h"

namespace {

constexpr Index kBundleGroups = clamp(kLanes / kGroupOut, 1, GROUPS);
constexpr Index kBundleInputs = kBundleGroups * kGroupIn;
constexpr Index kUsedLanes = min(kLanes, kBundleGroups* kGroupOut);
constexpr Index kSlices = ceil_div(kGroupOut, kLanes);  // Of a group that is wider than a vector.
constexpr Index kBundles = ceil_div(GROUPS, kBundleGroups) * kSlices;
constexpr Index kVectors = VECTORS_PER_TILE;
constexpr Index kPanels = ceil_div(kBundles, kVectors);
constexpr Index kBundleWords = kTaps * kGroupWords * kLanes;
constexpr Index kTilesInPhase = ceil_div(kPhasePixels, ROWS_PER_TILE);
constexpr int kUnroll = UNROLL;

// The taps of a row that are in registers together. An input that pixel p reads at tap t is also
// read by pixel p + kNextPixel at tap t - kNextTap.
constexpr Index kHeldTaps = HELD_TAPS;
[[maybe_unused]] constexpr Index kNextTap = STRIDE_W / gcd(STRIDE_W, DILATION_W);
[[maybe_unused]] constexpr Index kNextPixel = DILATION_W / gcd(STRIDE_W, DILATION_W);

struct Bundle {
  Index input;  // Its first channels.
  Index output;

  static constexpr Bundle numbered(Index bundle) {
    const Index first = bundle / kSlices * kBundleGroups;
    const Index group = GROUPS % kBundleGroups == 0 ? first : min(first, GROUPS - kBundleGroups);
    const Index slice = kSlices == 1 ? 0 : min(bundle % kSlices * kLanes, kGroupOut - kLanes);
    return {group * kGroupIn, group * kGroupOut + slice};
  }
};

void pack_weights(const Given* weights, Weight* packed, const Parameters& parameters, Index part,
                  Index parts) {
  const Range bundles = share_of(kBundles, part, parts);
  packed += bundles.begin * kBundleWords;
  for (Index bundle = bundles.begin; bundle < bundles.end; ++bundle) {
    for (Index at = 0; at < kTaps * kGroupWords; ++at, packed += kLanes) {
      const Index tap = at / (kGroupWords * FILTER_W) * FILTER_W + at % FILTER_W;
      store_units(packed, filter_words(weights, parameters, Bundle::numbered(bundle).output,
                                       kUsedLanes, at / FILTER_W % kGroupWords, tap));
    }
  }
}

// Each lane's word numbered `Step` of its own group.
template <Index Step>
HONE_INLINE Words spread(const Input* pixel, const Parameters& parameters) {
  using Pattern = Spread<Step, kGroupWords, kGroupOut, kUsedLanes>;
#if HONE_X86_BITS == 256
  if constexpr (kProduct == kShorts && kPerWord == 2 && kBundleInputs == 8) {
    const auto shorts = as<Vector<short, 2 * kLanes>>(load_pairs<Pattern>(pixel, AllLanes{}));
    return as<Words>(shorts - static_cast<short>(kHasZeroPoints ? parameters.input_zero : 0));
  }
#endif
  return Pattern::from([&](Index window) HONE_INLINED {
    return load_words(pixel + window * kPerVector, 0,
                      min(kPerVector, kBundleInputs - window * kPerVector), parameters);
  });
}

// A tile walks its inputs with strides that the processor does not foresee. So each panel fetches
// its share, in the order of memory, of what the next tile will be the first to read. That one is
// below the tile at `pixel`, or else beside it.
template <Index Pixels>
HONE_INLINE void fetch_next(const Input* pixel, Index panel) {
  constexpr Index kBytes = Pixels * kPixelStep * IN_PITCH * static_cast<Index>(sizeof(Input));
  constexpr Index kShare = ceil_div(kBytes, kPanels);
  constexpr Index kApart =
      PREFETCH == kNextTile ? (Pixels - 1) * kPixelStep + FILTER_W : STRIDE_H * IN_W;
  HONE_UNROLL for (Index line = 0; line < min(STRIDE_H, FILTER_H); ++line) {
    const auto* first = reinterpret_cast<const char*>(
        pixel + (kApart + (FILTER_H - 1 - line) * DILATION_H * IN_W) * IN_PITCH);
    HONE_UNROLL for (Index at = 0; at < kShare; at += 64)
        __builtin_prefetch(first + panel * kShare + at, 0, 2);
  }
}

// Does the same for the lines that the tile beside the one at `pixel` will write.
template <Index Pixels>
HONE_INLINE void claim_next(const Output& output, Index pixel, Index panel) {
  constexpr Index kPixelBytes = OUT_PITCH * static_cast<Index>(sizeof(Stored));
  constexpr Index kShare = ceil_div(Pixels * kPixelBytes, kPanels);
  const char* first = static_cast<const char*>(output.values) + (pixel + Pixels) * kPixelBytes;
  HONE_UNROLL for (Index at = 0; at < kShare; at += 64)
      __builtin_prefetch(first + panel * kShare + at, 1);
}

template <Index Pixels, Index X, bool Checked>
struct Tile {
  // Adds so many taps of one step. `first` is the input pixel that the first of both links to.
  template <Index Step, Index Taps>
  HONE_INLINE static void add_taps(Sums (*bundles)[Pixels], const Input* line, Index first,
                                   const Weight* weights, const Parameters& parameters) {
    line += first * IN_PITCH;
    // Or the compiler would keep each pixel's address on the stack, and its value from step to
    // step.
    __asm__ volatile("" : "+r"(line));
#if HELD_INPUTS > 0
    DepthwiseRow<Pixels, Taps, Checked>::add(bundles, line, first, weights, kBundleWords,
                                             parameters);
#else
    Sums(&sums)[Pixels] = *bundles;
    Words held[Taps];
    HONE_UNROLL for (Index tap = 0; tap < Taps; ++tap) held[tap] =
        load_weights(weights + tap * kLanes);
    HONE_UNROLL for (Index pixel = 0; pixel < Pixels; ++pixel) {
      HONE_UNROLL for (Index tap = 0; tap < Taps; ++tap) {
        const bool met_before = pixel >= kNextPixel && tap + kNextTap < Taps;
        const Index offset = pixel * kPixelStep + tap * DILATION_W;
        if (met_before || (Checked && !kWidth.holds(first + offset))) continue;
        const Words inputs = spread<Step>(line + offset * IN_PITCH, parameters);
        HONE_UNROLL for (Index i = 0; i < Taps; ++i) {
          const Index user = pixel + i * kNextPixel;
          if (user < Pixels && i * kNextTap <= tap)
            sums[user] = dot(inputs, held[tap - i * kNextTap], sums[user]);
        }
      }
    }
#endif
  }

  HONE_INLINE static void add_row(Sums (*sums)[Pixels], const Input* line, Index x,
                                  const Weight* weights, const Parameters& parameters) {
    const auto add_steps = [&](Index tap, auto taps) HONE_INLINED {
      count_to<kGroupWords>([&](auto step) HONE_INLINED {
        add_taps<decltype(step)::kValue, decltype(taps)::kValue>(
            sums, line, kWidth.source(x, tap), weights + (step.kValue * FILTER_W + tap) * kLanes,
            parameters);
      });
    };
    constexpr Index kRest = FILTER_W % kHeldTaps;
    HONE_ROLLED for (Index tap = 0; tap < FILTER_W - kRest; tap += kHeldTaps) {
      if (kWidth.links(x, tap)) add_steps(tap, Constant<kHeldTaps>{});
    }
    if constexpr (kRest > 0) add_steps(FILTER_W - kRest, Constant<kRest>{});
  }

  // All are finished before any is stored, or each would load the bias anew.
  HONE_INLINE static void write_pixels(const Sums (&sums)[Pixels], Index count,
                                       const Output& output, Index at, Index channel) {
    constexpr Index kApart = kPhases * OUT_PITCH;
    Vec values[Pixels] = {};
    HONE_UNROLL for (Index pixel = 0; pixel < Pixels; ++pixel) {
      if (pixel < count)
        values[pixel] =
            begin_finishing(sums[pixel], output, at + pixel * kApart, channel, kUsedLanes);
    }
    end_finishing(values);
    HONE_UNROLL for (Index pixel = 0; pixel < Pixels; ++pixel) {
      if (pixel < count) put(values[pixel], output, at + pixel * kApart, kUsedLanes);
    }
  }

  __attribute__((noinline)) static void run(const Input* input, const Weight* weights,
                                            const Output& shared, Index line_number, Index given_x,
                                            Range panels) {
    const Output output = shared;
    const Index x = X < 0 ? given_x : X;
    const Line line = Line::numbered(line_number);
    // The later phases of a line can be one pixel shorter than the first.
    const Index pixels = OUT_W % kPhases == 0 ? Pixels : ceil_div(OUT_W - x, kPhases);
    input += line.image * IN_PIXELS * IN_PITCH;
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const Index first =
          kBundles % kVectors == 0 ? panel * kVectors : min(panel * kVectors, kBundles - kVectors);
      if constexpr (PREFETCH != kNothing) {
        fetch_next<Pixels>(
            input + (line.source(kTapRows - FILTER_H) * IN_W + kWidth.source(x, 0)) * IN_PITCH,
            panel);
      }
      if constexpr (PREFETCH == kNextTile)
        claim_next<Pixels>(output, line_number * OUT_W + x, panel);
      Sums sums[kVectors][Pixels] = {};
#pragma GCC unroll kUnroll
      for (Index count = 0; count < kTapRows; ++count) {
        const Index row = kSureRow > 0 ? (count + kSureRow) % kTapRows : count;
        if (row != kSureRow && !line.reads(row)) continue;
        HONE_UNROLL for (Index v = 0; v < kVectors; v += kJoined) {
          add_row(sums + v,
                  input + line.source(row) * IN_W * IN_PITCH + Bundle::numbered(first + v).input, x,
                  weights + (first + v) * kBundleWords + row * kGroupWords * FILTER_W * kLanes,
                  *output.parameters);
        }
      }
      HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
        const Index channel = Bundle::numbered(first + v).output;
        write_pixels(sums[v], pixels, output, (line_number * OUT_W + x) * OUT_PITCH + channel,
                     channel);
      }
    }
  }
};

void compute(const Input* input, const void* weights, const Output& output, Word*, Index task) {
  using Rows = Side<IMAGES * OUT_D, OUT_H, ROW_BLOCK>;
  using Columns = Side<1, kPanels, COLUMN_BLOCK>;
  for_each_block<Rows, Columns, ROWS_OUTER != 0>(task, [&](Range lines, Range panels) {
    for (Index at = 0; at < kTilesInPhase * kPhases; ++at) {
      const Index tile = at / kPhases;
      for (Index line = lines.begin; line < lines.end; ++line) {
        run_in_line<Tile, ROWS_PER_TILE>(tile, input, static_cast<const Weight*>(weights), output,
                                         line, tile * ROWS_PER_TILE * kPhases + at % kPhases,
                                         panels);
      }
    }
  });
}

}  // namespace

#include "kernels/cpu/device/entries.h"
