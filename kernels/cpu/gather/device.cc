// Copies or sums the slices that the indices name. A task has some of the output's slices, and
// vectors run along each.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/vector.h"

namespace {

using Pick = Either<INDEX_BYTES == 8, long, int>;

constexpr Index kSliceBytes = INNER * ELEMENT_BYTES;
constexpr Index kBlock = VECTORS * kLanes;

HONE_INLINE Index slice_at(const Pick* index) {
  const Index given = read(index);
  return clamp(given < 0 ? given + SIZE : given, 0, SIZE - 1);
}

template <Index Elements>
HONE_INLINE void sum_taps(const float* input, const Pick* indices, const float* weights,
                          float* output) {
  constexpr Index kVectors = ceil_div(Elements, kLanes);
  Vec sums[kVectors] = {};
  _Pragma("GCC unroll 4") for (Index tap = 0; tap < TAPS; ++tap) {
    const float weight = read(weights + tap);
    if (weight == 0) continue;
    const float* slice = input + slice_at(indices + tap) * INNER;
    HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
      const Vec values = Elements == 1 ? splat(read(slice))
                                       : load(slice + v * kLanes, lanes_at<Elements>(v * kLanes));
      sums[v] = multiply_add(values, splat(weight), sums[v]);
    }
  }
  if constexpr (Elements == 1) return write(output, static_cast<float>(sums[0][0]));
  HONE_UNROLL for (Index v = 0; v < kVectors; ++v)
      store(output + v * kLanes, sums[v], lanes_at<Elements>(v * kLanes));
}

HONE_INLINE void sum_slices(const float* input, const Pick* indices, const float* weights,
                            float* output) {
  constexpr Index kWhole = INNER / kBlock * kBlock;
  for (Index at = 0; at < kWhole; at += kBlock)
    sum_taps<kBlock>(input + at, indices, weights, output + at);
  if constexpr (kWhole < INNER)
    sum_taps<INNER - kWhole>(input + kWhole, indices, weights, output + kWhole);
}

}  // namespace

// The arguments are the input, the indices, the weights and the output.
HONE_ENTRY void hone_run(void* const* arguments, Index task, Index) {
  const auto* indices = static_cast<const Pick*>(arguments[1]);
  const auto* weights = static_cast<const float*>(arguments[2]);
  const Range share = share_of(OUTER * PICKS, task, kTasks);
  for (Index block = share.begin / PICKS; block * PICKS < share.end; ++block) {
    const char* input = static_cast<const char*>(arguments[0]) + block * SIZE * kSliceBytes;
    char* output = static_cast<char*>(arguments[3]) + block * PICKS * kSliceBytes;
    const Index end = min(PICKS, share.end - block * PICKS);
    for (Index pick = max(0, share.begin - block * PICKS); pick < end; ++pick) {
      if constexpr (TAPS == 0) {
        __builtin_memcpy(output + pick * kSliceBytes,
                         input + slice_at(indices + pick) * kSliceBytes, kSliceBytes);
      } else {
        sum_slices(reinterpret_cast<const float*>(input), indices + pick * TAPS,
                   weights + pick * TAPS, reinterpret_cast<float*>(output) + pick * INNER);
      }
    }
  }
}
