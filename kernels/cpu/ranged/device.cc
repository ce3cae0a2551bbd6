// GEMM and 1-D convolution for sizes that are chosen at each call. All sizes share one copy of the
// packed weights, and each has tiles of its exact heights. For each matrix of windows.h:
//
//   for each block of tiles           its windows are copied, unless they are rows as they lie
//     for each block of panels
//       for each block of the depth
//         for each tile, and each panel     register tile += A[rows, depth] * B[depth, panel]
//
// A window runs over its taps, and within each over the group's channels.
#include "kernels/cpu/device/any_rows.h"
#include "kernels/cpu/device/panels.h"
#include "kernels/cpu/ranged/windows.h"

namespace {

constexpr bool kOneDepthBlock = DEPTH_BLOCK >= kSteps;
constexpr Index kRowStride = COPY_INPUT != 0 ? COPY_ROW_STRIDE : STRIDE * words_of(IN_PITCH);
constexpr Index kMatrixWords = kPanelRows * kPaddedN;
constexpr Index kMatrices = Index{GROUPS} * PHASES;  // An image has so many.
constexpr Index kOutputStride = Index{OUT_PITCH} * PHASES;
constexpr bool kIsConvolution = B_MATRIX == 0;

// Gives one element of the filters of some channels. `first` is the first of those in its group.
HONE_INLINE Uints filter_units(const Given* weights, Index group, Index first, Index tap, Index c) {
  Given units[kLanes] = {};
  for (Index lane = 0; tap < TAPS && lane < lanes_at<N>(first); ++lane) {
    const Index filter = TRANSPOSED != 0 ? (group * kGroupIn + c) * N + first + lane
                                         : (group * N + first + lane) * kGroupIn + c;
    units[lane] = read(weights + filter * TAPS + tap);
  }
  return load_units(units, 0, kLanes);
}

// A filter with a weight that is not finite is packed as NaN, and so gives that everywhere.
[[maybe_unused]] void pack_filters(const Given* weights, Weight* panel, Index matrix, Index first,
                                   const Parameters& parameters) {
  const Index group = matrix / PHASES;
  const Index width = panel_width<N>(first);
  for (Index place = 0; place < width; place += kLanes) {
    const Index channel = group * N + first + place;
    Ints is_spoilt{};
    for (Index element = 0; SPOILS_CHANNELS != 0 && element < TAPS * kGroupIn; ++element) {
      const Vec values = floats_of<kWeightType>(
          filter_units(weights, group, first + place, element / kGroupIn, element % kGroupIn));
      is_spoilt |= as<Ints>(as<Uints>(values) & 0x7fffffff) >= 0x7f800000;
    }
    const Uints nan = as<Uints>(is_spoilt) & (sizeof(Given) == 4 ? 0x7fffffffU : 0x7fffU);
    for (Index step = 0; step < kSteps; ++step) {
      const auto unit = [&](Index i) HONE_INLINED {
        const Index element = step * kUnitsPerWord + i;
        const Index tap = tap_at(matrix % PHASES, element / kGroupIn);
        return filter_units(weights, group, first + place, tap, element % kGroupIn) | nan;
      };
      store_step(panel, width, step, place,
                 pack_words(K - step * kPerWord, channel, parameters, unit));
    }
    finish_columns(panel, width, place, channel, parameters);
    pair_steps(panel + place, width, kSteps);
  }
}

void pack_weights(void* const* arguments, Weight* packed, Index part, Index parts) {
  const auto* weights = static_cast<const Given*>(arguments[kWeights]);
  const Parameters& parameters = parameters_in(arguments);
  const Range share =
      share_of((kIsConvolution ? kMatrices : Sizes(arguments).images) * kPanels, part, parts);
  for (Index unit = share.begin; unit < share.end; ++unit) {
    const Index matrix = unit / kPanels;
    const Index panel = unit % kPanels;
    Weight* to = packed + matrix * kMatrixWords + panel * kPanelColumns * kPanelRows;
    if constexpr (kIsConvolution) {
      pack_filters(weights, to, matrix, panel * kPanelColumns, parameters);
    } else {
      pack_panels(weights + matrix * B_MATRIX, to, {panel, panel + 1}, {0, kSteps}, parameters);
    }
  }
}

// `image` points at the group's first channel. `window` has room for one.
[[maybe_unused]] void copy_windows(const Input* image, const Sizes& sizes, Index phase, Range rows,
                                   Word* to, Input* window, const Parameters& parameters) {
  constexpr bool kTapsAdjoin =
      TAPS == 1 || (TRANSPOSED == 0 && DILATION == 1 && IN_PITCH == kGroupIn);
  const Index first_tap = tap_at(phase, 0);
  const auto padding = static_cast<Input>(kHasZeroPoints ? parameters.input_zero : 0);
  for (Index at = rows.begin; at < rows.end; ++at, to += kRowStride) {
    const Index row = at * PHASES + phase;
    [[maybe_unused]] const Index first = sizes.source(row, 0);
    if (PLANAR_INPUT == 0 && kTapsAdjoin && first >= 0 && sizes.source(row, TAPS - 1) >= 0) {
      stage_words(to, image + first * units_of(IN_PITCH), 0, K, parameters);
      continue;
    }
    for (Index place = 0; place < ceil_div(TAPS, TAP_STEP); ++place) {
      const Index tap = first_tap + place * TAP_STEP;
      const Index pixel = tap < TAPS ? sizes.source(row, tap) : -1;
      Input* units = window + place * kGroupIn;
      if (pixel >= 0 && PLANAR_INPUT == 0) {
        __builtin_memcpy(units, image + pixel * IN_PITCH, kGroupIn * sizeof(Input));
        continue;
      }
      for (Index c = 0; c < units_of(kGroupIn); ++c)
        write(units + c, pixel < 0 ? padding : read(image + c * sizes.length + pixel));
    }
    stage_words(to, window, 0, K, parameters);
  }
}

// The tiles that use one panel each fetch their share of the next, a line at each step.
struct Sharer {
  const char* next;
  Index stride;

  template <Index Steps, Index>
  HONE_INLINE void advance() {
    if constexpr (PREFETCH != kNothing) {
      __builtin_prefetch(next, 0, 2);
      next += Steps * stride;
    }
  }
};

// Says where one register tile finds its operands.
struct Place {
  const Word* a;
  const Weight* panel;
  Sharer ahead;
  Index step;
  Index at;
  Index channel;
  Index rows;  // An output with its channels first has so many in each.
};

// The tile is finished in a buffer, where its channels come last.
template <Index Rows, Index Columns>
HONE_INLINE void write_planes(RegisterTile<Rows, Columns>& tile, const Place& place,
                              Output output) {
  Result results[Rows * Columns];
  Result residuals[Rows * Columns];
  const auto for_each_element = [&](auto visit) HONE_INLINED {
    HONE_ROLLED for (Index column = 0; column < Columns; ++column) {
      HONE_UNROLL for (Index row = 0; row < Rows; ++row)
          visit(row * Columns + column, place.at + column * place.rows + row * PHASES);
    }
  };
  if constexpr (HAS_RESIDUAL != 0)
    for_each_element([&](Index own, Index at) { residuals[own] = read(output.residual + at); });
  auto* planes = static_cast<Result*>(output.values);
  output.values = results;
  output.residual = residuals;
  tile.template write<Columns>(output, 0, place.channel, true, true);
  for_each_element([&](Index own, Index at) { write(planes + at, read(results + own)); });
}

template <Index Rows, Index Columns>
__attribute__((noinline)) void multiply(const Place& place, const Output& output) {
  using Tile = RegisterTile<Rows, Columns>;
  const Index step = kOneDepthBlock ? 0 : place.step;
  const Index depth = kSteps % DEPTH_BLOCK == 0 ? DEPTH_BLOCK : min(DEPTH_BLOCK, kSteps - step);
  Sharer ahead = place.ahead;
  Tile tile;
  if constexpr (PLANAR_OUTPUT == 0) Tile::template claim<kOutputStride>(output, place.at);
  tile.template accumulate<kRowStride, 1>(place.a + step, place.panel + step * Tile::kWidth, depth,
                                          ahead);
  tile.settle();
  correct(tile.sums, place.channel, *output.parameters, [&](Index row) HONE_INLINED {
    return add_inputs(place.a + row * kRowStride, kSteps, Sums{});
  });
  if constexpr (kHasOffsets) {
    tile.for_each([&](Sums& sum, Index, Index lane) HONE_INLINED {
      sum += as<Sums>(load_weights(place.panel + kPaddedSteps * Tile::kWidth + lane));
    });
  }
  if constexpr (PLANAR_OUTPUT != 0) {
    write_planes(tile, place, output);
  } else {
    tile.template write<kOutputStride>(output, place.at, place.channel, step == 0,
                                       step + depth == kSteps);
  }
}

// This is one matrix, and a block of its tiles whose first row `a` points at.
struct Block {
  const Word* a;
  const Weight* b;
  Index at;
  Index channel;
  Index plane;  // An output with its channels first has so many rows in each.
  RowTiles all;
  Range tiles;

  void run(Range panels, const Output& output) const {
    const Index sharers = tiles.end - tiles.begin;
    const Index stride = ceil_div(kPanelColumns * WEIGHT_BYTES, sharers);
    const Index top = all.first_row(tiles.begin);
    const Index taller = all.rows % all.count - tiles.begin;
    const Index lower = all.rows / all.count;
    for (Index step = 0; step < kSteps; step += DEPTH_BLOCK) {
      const Index further = step + DEPTH_BLOCK < kSteps ? step + DEPTH_BLOCK
                                                        : (panels.end - panels.begin) * kPanelRows;
      for (Index tile = 0, row = top; tile < sharers; row += tile++ < taller ? lower + 1 : lower) {
        for_each_panel<N>(panels, [&](auto columns, Index column) HONE_INLINED {
          const Weight* panel = b + column * kPanelRows;
          const Place place = {a + (row - top) * kRowStride,
                               panel,
                               {reinterpret_cast<const char*>(panel + further * kPanelColumns) +
                                    tile * stride * DEPTH_BLOCK,
                                stride},
                               step,
                               at + (PLANAR_OUTPUT != 0 ? (channel + column) * plane + row * PHASES
                                                        : row * kOutputStride + channel + column),
                               channel + column,
                               plane};
          with_height(tile < taller ? lower + 1 : lower, [&](auto height) HONE_INLINED {
            multiply<decltype(height)::kValue, decltype(columns)::kValue>(place, output);
          });
        });
      }
    }
  }
};

}  // namespace

HONE_ENTRY void hone_pack(void* const* arguments, Index, Index) {
  pack_parameters(arguments, parameters_in(arguments));
  if constexpr (DYNAMIC == 0) pack_weights(arguments, region<Weight>(arguments, kPacked, 0), 0, 1);
}

#if DYNAMIC
HONE_ENTRY void hone_pack_weights(void* const* arguments, Index task, Index) {
  pack_weights(arguments, region<Weight>(arguments, kWorkspace, 0), task, kTasks);
}
#endif

HONE_ENTRY void hone_run(void* const* arguments, Index task, Index thread) {
  const Sizes sizes(arguments);
  const Parameters& parameters = parameters_in(arguments);
  const Output output = {arguments[kOutput], static_cast<const Result*>(arguments[kResidual]),
                         parameters.bias, &parameters, nullptr};
  const auto* weights = region<Weight>(arguments, DYNAMIC != 0 ? kWorkspace : kPacked, 0);
  auto* scratch = region<Word>(arguments, kWorkspace, SCRATCH_AT + thread * SCRATCH_BYTES);
  // The first phase has the most rows, and a later one may have a tile less.
  const Index tiles = RowTiles(sizes.rows_of(0)).count;
  const Share share = Share::of(task, sizes.images * kMatrices * tiles, kPanels,
                                sizes.images * GROUPS * sizes.rows);
  const Index width = even_length(share.panels, COLUMN_BLOCK);
  for (Index unit = share.tiles.begin; unit < share.tiles.end && width > 0;) {
    const Index image = unit / tiles / kMatrices;
    const Index matrix = unit / tiles % kMatrices;
    const Index group = matrix / PHASES;
    const Index phase = matrix % PHASES;
    const RowTiles all(sizes.rows_of(phase));
    const Index first = unit % tiles;
    if (PHASES > 1 && first == all.count) {
      ++unit;
      continue;
    }
    const Index count =
        even_length({first, min(all.count, first + share.tiles.end - unit)}, ROW_BLOCK);
    const Range rows = {all.first_row(first), all.first_row(first + count)};
    const Input* input = region<Input>(arguments, kInput, 0) + sizes.input_at(image) +
                         group * kGroupIn * (PLANAR_INPUT != 0 ? sizes.length : 1);
    if constexpr (COPY_INPUT != 0) {
      copy_windows(input, sizes, phase, rows, scratch,
                   reinterpret_cast<Input*>(scratch + WINDOW_AT), parameters);
    }
    const Block block = {
        COPY_INPUT != 0 ? scratch : reinterpret_cast<const Word*>(input) + rows.begin * kRowStride,
        weights + (kIsConvolution ? matrix : image) * kMatrixWords,
        sizes.output_at(image) + phase * (PLANAR_OUTPUT != 0 ? 1 : OUT_PITCH),
        group * N,
        sizes.rows,
        all,
        {first, first + count}};
    for (Index panel = share.panels.begin; panel < share.panels.end; panel += width)
      block.run({panel, min(panel + width, share.panels.end)}, output);
    unit += count;
  }
}
