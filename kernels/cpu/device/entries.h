// The two entries of a kernel, the same for every family. The including file has defined
//
//   void pack_weights(const Given*, Weight* packed, const Parameters&, Index part, Index parts);
//   void compute(const Input*, const void* weights, const Output&, Word* scratch, Index thread);
//
// `compute` does one thread's share, with scratch of its own. Around it this file adds the packing
// of parameters and of dynamic weights, and the transposes for a layout that the family does not
// read.
//
//   packed:     | weights, if const | parameters |
//   workspace:  | weights, if packed on each run | minmax bias | transposed tensors | scratch... |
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

template <class T>
HONE_INLINE T* region(void* const* arguments, Role buffer, Index bytes) {
  return reinterpret_cast<T*>(static_cast<char*>(arguments[buffer]) + bytes);
}

// Calls sink(offset, vector, lanes) for this thread's share of the transposes of IMAGES matrices.
template <Index Rows, Index Columns, class T, class Sink>
HONE_INLINE void transpose_images(const T* from, Index thread, Sink sink) {
  // The shares are cut along the pixels, as the main loop's are, and the channels run fastest.
  constexpr bool kTall = Rows > Columns;
  constexpr Index kLong = ceil_div(kTall ? Rows : Columns, kLanes);
  const Range share = share_of(IMAGES * kLong, thread, kThreads);
  for (Index unit = share.begin; unit < share.end; ++unit) {
    const Index image = unit / kLong * Rows * Columns;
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

}  // namespace

// An export gives the entries other names and keeps them out of its library's interface.
#ifndef HONE_ENTRY
#define HONE_ENTRY extern "C" __attribute__((visibility("default")))
#endif

HONE_ENTRY void hone_pack(void* const* arguments) {
  Parameters& parameters = *region<Parameters>(arguments, kPacked, PARAMETERS_AT);
  pack_parameters(arguments, parameters);
  if constexpr (PACKING == kOnce) {
    pack_weights(region<Given>(arguments, kWeights, 0), region<Weight>(arguments, kPacked, 0),
                 parameters, 0, 1);
#if SPOILS_CHANNELS
    note_spoilt_filters(region<Given>(arguments, kWeights, 0), parameters);
#endif
  }
}

HONE_ENTRY void hone_run(void* const* arguments) {
  const Parameters* parameters = region<Parameters>(arguments, kPacked, PARAMETERS_AT);
  const auto* input = static_cast<const Input*>(arguments[kInput]);
  const void* weights = arguments[PACKING == kOnce ? kPacked : kWeights];
  Output output = {arguments[kOutput], static_cast<const Result*>(arguments[kResidual]),
                   parameters->bias, parameters};

  if constexpr (QUANT == kMinMax) {
    Bias* bias = region<Bias>(arguments, kWorkspace, BIAS_AT);
    if (!apply_ranges(arguments, *parameters, bias)) {
      for (Index at = 0; at < IMAGES * IN_PIXELS * OUT_CHANNELS; ++at)
        write(static_cast<Uint*>(output.values) + at, 0x80000000U);
      return;
    }
    output.bias = bias;
  }
  if constexpr (PACKING == kEachRun) {
    auto* packed = region<Weight>(arguments, kWorkspace, 0);
    in_parallel([=](Index thread) {
      pack_weights(static_cast<const Given*>(weights), packed, *parameters, thread, kThreads);
    });
    weights = packed;
  }
#if TRANSPOSES_INPUT
  auto* channels_last = region<Input>(arguments, kWorkspace, INPUT_AT);
  in_parallel([=](Index thread) {
    transpose_images<units_of(IN_CHANNELS), IN_PIXELS>(
        input, thread, [=](Index at, Uints units, Index lanes) HONE_INLINED {
          store_units(channels_last + at, units, lanes);
        });
  });
  input = channels_last;
#endif
#if TRANSPOSES_OUTPUT
  auto* result = static_cast<Result*>(output.values);
  output.values = region<Uint>(arguments, kWorkspace, OUTPUT_AT);
#endif
  char* scratch = region<char>(arguments, kWorkspace, SCRATCH_AT);
  in_parallel([=](Index thread) {
    compute(input, weights, output, reinterpret_cast<Word*>(scratch + thread * SCRATCH_BYTES),
            thread);
  });
#if TRANSPOSES_OUTPUT
  in_parallel([=](Index thread) {
    transpose_images<OUT_PIXELS, OUT_CHANNELS>(
        static_cast<const Uint*>(output.values), thread,
        [=](Index at, Uints values, Index lanes) HONE_INLINED {
          store_as<kResultType>(result + at, finish_by_element(as<Vec>(values), output, at, lanes),
                                lanes);
        });
  });
#endif
#if SPOILS_CHANNELS
  spoil_channels(PACKING == kOnce ? nullptr : region<Given>(arguments, kWeights, 0), *parameters,
                 region<Result>(arguments, kOutput, 0));
#endif
}
