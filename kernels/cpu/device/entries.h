// The entries of a kernel, the same for every family of sums of products. The including file has
// defined
//
//   void pack_weights(const Given*, Weight* packed, const Parameters&, Index part, Index parts);
//   void compute(const Input*, const void* weights, const Output&, Word* scratch, Index task);
//
// `compute` does one task, with the scratch of the thread that took it. Around it this file adds
// the launches that pack parameters and dynamic weights, and that transpose for a layout which the
// family does not read. blueprint.cc lists those that a Program has.
//
//   packed:     | weights, if const | parameters |
//   workspace:  | weights, if packed on each run | minmax bias | transposes or parts | scratch... |
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/copy.h"
#include "kernels/cpu/device/epilogue.h"
#if SPOILS_CHANNELS
#include "kernels/cpu/device/spoilt_filters.h"
#endif

namespace {

// Whether `compute` gets the weights packed once, packed on each run, or as the caller has them.
enum Packing { kOnce, kEachRun, kByFamily };

// Calls sink(offset, vector, lanes) for one task's share of the transposes of IMAGES matrices.
template <Index Rows, Index Columns, class T, class Sink>
HONE_INLINE void transpose_images(const T* from, Index task, Sink sink) {
  // The shares are cut along the pixels, as the main loop's are, and the channels run fastest.
  constexpr bool kTall = Rows > Columns;
  constexpr Index kLong = ceil_div(kTall ? Rows : Columns, kLanes);
  const Range share = share_of(IMAGES * kLong, task, kTasks);
  for (Index unit = share.begin; unit < share.end; ++unit) {
    const Index image = unit / kLong * Rows * Columns;
    if constexpr (Rows <= kLanes / 2 && Columns >= kLanes) {
      // An image's few channels fill whole vectors of pixels.
      if (const Index column = unit % kLong * kLanes; column + kLanes <= Columns) {
        Uints rows[Rows];
        HONE_UNROLL for (Index row = 0; row < Rows; ++row) rows[row] =
            load_units(from + image + row * Columns + column, 0, kLanes);
        count_to<Rows>([&](auto part) HONE_INLINED {
          sink(image + column * Rows + part.kValue * kLanes,
               Interleave<Rows, decltype(part)::kValue>::of(rows), kLanes);
        });
        continue;
      }
    }
    for (Index across = 0; across < (kTall ? Columns : Rows); across += kLanes) {
      const Index row = kTall ? unit % kLong * kLanes : across;
      const Index column = kTall ? across : unit % kLong * kLanes;
      const Index rows = lanes_at<Rows>(row);
      const Index columns = lanes_at<Columns>(column);
      Uints block[kLanes];
      load_columns<Columns>(from + image + row * Columns + column, rows, columns, block);
      HONE_UNROLL for (Index i = 0; i < kLanes; ++i) {
        if (i < columns) sink(image + (column + i) * Rows + row, block[i], rows);
      }
    }
  }
}

HONE_INLINE Output output_in(void* const* arguments) {
  const Parameters& parameters = parameters_in(arguments);
  Output output = {arguments[kOutput], static_cast<const Result*>(arguments[kResidual]),
                   parameters.bias, &parameters, static_cast<const float*>(arguments[kFactors])};
  if constexpr (QUANT == kMinMax) output.bias = region<Bias>(arguments, kWorkspace, BIAS_AT);
#if TRANSPOSES_OUTPUT || SPLIT_K > 1
  output.values = region<Uint>(arguments, kWorkspace, OUTPUT_AT);
#endif
  return output;
}

}  // namespace

HONE_ENTRY void hone_pack(void* const* arguments, Index, Index) {
  Parameters& parameters = parameters_in(arguments);
  pack_parameters(arguments, parameters);
  if constexpr (PACKING == kOnce) {
    pack_weights(region<Given>(arguments, kWeights, 0), region<Weight>(arguments, kPacked, 0),
                 parameters, 0, 1);
#if SPOILS_CHANNELS
    note_spoilt_filters(region<Given>(arguments, kWeights, 0), parameters);
#endif
  }
}

#if HAS_RANGES
HONE_ENTRY void hone_apply_ranges(void* const* arguments, Index, Index) {
  if (apply_ranges(arguments, parameters_in(arguments),
                   region<Bias>(arguments, kWorkspace, BIAS_AT)))
    return;
  for (Index at = 0; at < IMAGES * IN_PIXELS * OUT_CHANNELS; ++at)
    write(region<Uint>(arguments, kOutput, 0) + at, 0x80000000U);
}
#endif

#if PACKS_ON_EACH_RUN
HONE_ENTRY void hone_pack_weights(void* const* arguments, Index task, Index) {
  pack_weights(region<Given>(arguments, kWeights, 0), region<Weight>(arguments, kWorkspace, 0),
               parameters_in(arguments), task, kTasks);
}
#endif

#if TRANSPOSES_INPUT
HONE_ENTRY void hone_transpose_input(void* const* arguments, Index task, Index) {
  auto* channels_last = region<Input>(arguments, kWorkspace, INPUT_AT);
  transpose_images<units_of(IN_CHANNELS), IN_PIXELS>(
      static_cast<const Input*>(arguments[kInput]), task,
      [=](Index at, Uints units, Index lanes)
          HONE_INLINED { store_units(channels_last + at, units, lanes); });
}
#endif

HONE_ENTRY void hone_run(void* const* arguments, Index task, Index thread) {
  // A run whose ranges were refused has NaN there, and its output is written already.
  if (QUANT == kMinMax && !(argument<float>(arguments, kMaxOutput) >= 0)) return;
#if TRANSPOSES_INPUT
  const Input* input = region<Input>(arguments, kWorkspace, INPUT_AT);
#else
  const Input* input = region<Input>(arguments, kInput, 0);
#endif
  const void* weights = arguments[PACKING == kOnce      ? kPacked
                                  : PACKING == kEachRun ? kWorkspace
                                                        : kWeights];
  compute(
      input, weights, output_in(arguments),
      region<Word>(arguments, kWorkspace, SCRATCH_AT + (kTasks == 1 ? 0 : thread) * SCRATCH_BYTES),
      task);
}

#if TRANSPOSES_OUTPUT
HONE_ENTRY void hone_transpose_output(void* const* arguments, Index task, Index) {
  const Output output = output_in(arguments);
  auto* result = region<Result>(arguments, kOutput, 0);
  constexpr Index kRows = LANES_ARE_PIXELS != 0 ? OUT_CHANNELS : OUT_PIXELS;
  transpose_images<kRows, OUT_PIXELS * OUT_CHANNELS / kRows>(
      static_cast<const Uint*>(output.values), task,
      [=](Index at, Uints values, Index lanes) HONE_INLINED {
        store_as<kResultType>(result + at, finish_by_element(as<Vec>(values), output, at, lanes),
                              lanes);
      });
}
#endif

#if SPOILS_CHANNELS
HONE_ENTRY void hone_spoil_channels(void* const* arguments, Index, Index) {
  spoil_channels(PACKING == kOnce ? nullptr : region<Given>(arguments, kWeights, 0),
                 parameters_in(arguments), region<Result>(arguments, kOutput, 0));
}
#endif
