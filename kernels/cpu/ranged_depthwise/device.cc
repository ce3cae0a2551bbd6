// Depthwise 1-D convolution for a length that is chosen at each call. Vectors run along the
// channels, and a tile is a few pixels of one. Pixels that meet the padding or the end of the line
// go one at a time. The weights are packed as [vector of channels][tap][lane].
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/epilogue.h"
#include "kernels/cpu/ranged/windows.h"

namespace {

constexpr Index kVectors = ceil_div(OUT_CHANNELS, kLanes);

template <Index Pixels>
HONE_INLINE void convolve(const Input* image, const float* weights, const Sizes& sizes, Index row,
                          const Output& output, Index at) {
  // These are 0, or NaN for a channel that has a weight which is not finite.
  const float* starts = weights + kVectors * TAPS * kLanes;
  for (Index channel = 0; channel < OUT_CHANNELS; channel += kLanes, weights += TAPS * kLanes) {
    const Index lanes = lanes_at<OUT_CHANNELS>(channel);
    Vec sums[Pixels];
    HONE_UNROLL for (Index i = 0; i < Pixels; ++i) sums[i] = load(starts + channel);
    for (Index tap = 0; tap < TAPS; ++tap) {
      if (Pixels == 1 && sizes.source(row, tap) < 0) continue;
      const Input* first = image + (row * STRIDE + tap * DILATION - PAD) * IN_PITCH + channel;
      const Vec weight = load(weights + tap * kLanes);
      HONE_UNROLL for (Index i = 0; i < Pixels; ++i) sums[i] = multiply_add(
          load_floats<kInputType>(first + i * STRIDE * IN_PITCH, 0, lanes), weight, sums[i]);
    }
    HONE_UNROLL for (Index i = 0; i < Pixels; ++i) {
      const Index to = at + i * OUT_PITCH + channel;
      put(finish(sums[i], output, to, channel, lanes), output, to, lanes);
    }
  }
}

}  // namespace

HONE_ENTRY void hone_pack(void* const* arguments, Index, Index) {
  pack_parameters(arguments, parameters_in(arguments));
  auto* packed = region<float>(arguments, kPacked, 0);
  for (Index channel = 0; channel < kVectors * kLanes; ++channel) {
    float start = 0;
    for (Index tap = 0; tap < TAPS; ++tap) {
      const Given* from = region<Given>(arguments, kWeights, 0) + channel * TAPS + tap;
      const float weight = channel < OUT_CHANNELS ? load_floats<kWeightType>(from, 0, 1)[0] : 0;
      write(packed + (channel / kLanes * TAPS + tap) * kLanes + channel % kLanes, weight);
      start += weight * 0;
    }
    write(packed + kVectors * TAPS * kLanes + channel, start);
  }
}

HONE_ENTRY void hone_run(void* const* arguments, Index task, Index) {
  const Sizes sizes(arguments);
  const Parameters& parameters = parameters_in(arguments);
  const Output output = {arguments[kOutput], static_cast<const Result*>(arguments[kResidual]),
                         parameters.bias, &parameters, nullptr};
  const auto* weights = region<float>(arguments, kPacked, 0);
  const Range share = share_of(sizes.images * sizes.rows, task, kTasks);
  for (Index unit = share.begin; unit < share.end;) {
    const Index row = unit % sizes.rows;
    const Input* image = region<Input>(arguments, kInput, 0) + sizes.input_at(unit / sizes.rows);
    const Index last = row + ROWS_PER_TILE - 1;
    if (unit + ROWS_PER_TILE <= share.end && last < sizes.rows && sizes.source(row, 0) >= 0 &&
        sizes.source(last, TAPS - 1) >= 0) {
      convolve<ROWS_PER_TILE>(image, weights, sizes, row, output, unit * OUT_PITCH);
      unit += ROWS_PER_TILE;
    } else {
      convolve<1>(image, weights, sizes, row, output, unit++ * OUT_PITCH);
    }
  }
}
