// The two entries of a kernel, the same for every family. The including file has defined
//
//   void pack_weights(const float* weights, float* packed, Index part, Index parts);
//   void compute(const float* input, const float* weights, const Output& output, float* scratch,
//                Index thread);
//
// `compute` does one thread's share, channels last, with scratch of its own. Around it this file
// adds the bias's packing, the packing of dynamic weights and the channels-first layout.
//
//   packed:     | weights, if const | bias |
//   workspace:  | weights, if packed on each run | input and output, if transposed | scratch... |
#pragma once

#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/copy.h"
#include "kernels/cpu/device/epilogue.h"

namespace {

// Whether `compute` gets the weights packed once, packed on each run, or as the caller has them.
enum Packing { kOnce, kEachRun, kByFamily };

// Calls sink(offset, vector, lanes) for this thread's share of the transposes of IMAGES matrices.
template <Index Rows, Index Columns, class Sink>
HONE_INLINE void transpose_images(const float* from, Index thread, Sink sink) {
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
      for_each_column<Columns>(
          from + image + row * Columns + column, rows,
          lanes_at<Columns>(column), [&](Index i, Vec values) __attribute__((always_inline)) {
            sink(image + (column + i) * Rows + row, values, rows);
          });
    }
  }
}

}  // namespace

// An export gives the entries other names and keeps them out of its library's interface.
#ifndef HONE_ENTRY
#define HONE_ENTRY extern "C" __attribute__((visibility("default")))
#endif

// Arguments: weights, bias, packed.
HONE_ENTRY void hone_pack(void* const* arguments) {
  [[maybe_unused]] auto* packed = static_cast<float*>(arguments[2]);
  if constexpr (PACKING == kOnce)
    pack_weights(static_cast<const float*>(arguments[0]), packed, 0, 1);
  if constexpr (HAS_BIAS != 0) {
    copy_floats(packed + BIAS_AT, static_cast<const float*>(arguments[1]), OUT_CHANNELS);
    zero_floats(packed + BIAS_AT + OUT_CHANNELS, kLanes);
  }
}

// Arguments: input, weights, residual, packed, output, workspace.
HONE_ENTRY void hone_run(void* const* arguments) {
  const auto* input = static_cast<const float*>(arguments[0]);
  const auto* residual = static_cast<const float*>(arguments[2]);
  const auto* packed = static_cast<const float*>(arguments[3]);
  const auto* weights = PACKING == kOnce ? packed : static_cast<const float*>(arguments[1]);
  auto* result = static_cast<float*>(arguments[4]);
  auto* workspace = static_cast<float*>(arguments[5]);
  Output output = {result, HAS_BIAS != 0 ? packed + BIAS_AT : nullptr, residual};

  if constexpr (PACKING == kEachRun) {
    in_parallel([=](Index thread) { pack_weights(weights, workspace, thread, kThreads); });
    weights = workspace;
  }
#if CHANNELS_FIRST
  in_parallel([=](Index thread) {
    transpose_images<IN_CHANNELS, IN_PIXELS>(input, thread, [=](Index at, Vec values, Index lanes) {
      store(workspace + INPUT_AT + at, values, lanes);
    });
  });
  input = workspace + INPUT_AT;
  output.values = workspace + OUTPUT_AT;
#endif
  in_parallel([=](Index thread) {
    compute(input, weights, output, workspace + SCRATCH_AT + thread * SCRATCH_FLOATS, thread);
  });
#if CHANNELS_FIRST
  in_parallel([=](Index thread) {
    transpose_images<OUT_PIXELS, OUT_CHANNELS>(
        output.values, thread, [=](Index at, Vec sums, Index lanes) {
          store(result + at, add_and_activate(sums, residual, at, lanes), lanes);
        });
  });
#endif
}
