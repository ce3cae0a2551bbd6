// Copies or sums the slices that the indices name. A task has some of the output's slices, and
// vectors run along each.
#include "kernels/cpu/device/blocks.h"
#include "kernels/cpu/device/vector.h"

namespace {

using Pick = Either<INDEX_BYTES == 8, long, int>;

constexpr Index kBlock = VECTORS * kLanes;

// These are the slices of one block of the input.
struct Slices {
  const char* first;
  Index count;
  Index elements;

  HONE_INLINE const char* at(const Pick* index) const {
    const Index given = read(index);
    return first +
           clamp(given < 0 ? given + count : given, 0, count - 1) * elements * ELEMENT_BYTES;
  }
};

// Sums so many elements from `at` on, or of one vector only its first `lanes`.
template <Index Elements>
HONE_INLINE void sum_taps(const Slices& slices, Index at, const Pick* indices, const float* weights,
                          float* output, Index lanes = kLanes) {
  constexpr Index kVectors = ceil_div(Elements, kLanes);
  const auto lanes_of = [&](Index v)
                            HONE_INLINED { return min(lanes, lanes_at<Elements>(v * kLanes)); };
  Vec sums[kVectors] = {};
  _Pragma("GCC unroll 4") for (Index tap = 0; tap < TAPS; ++tap) {
    const float weight = read(weights + tap);
    if (weight == 0) continue;
    const float* slice = reinterpret_cast<const float*>(slices.at(indices + tap)) + at;
    HONE_UNROLL for (Index v = 0; v < kVectors; ++v) {
      const Vec values = Elements == 1 ? splat(read(slice)) : load(slice + v * kLanes, lanes_of(v));
      sums[v] = multiply_add(values, splat(weight), sums[v]);
    }
  }
  if constexpr (Elements == 1) return write(output + at, static_cast<float>(sums[0][0]));
  HONE_UNROLL for (Index v = 0; v < kVectors; ++v)
      store(output + at + v * kLanes, sums[v], lanes_of(v));
}

HONE_INLINE void sum_slices(const Slices& slices, const Pick* indices, const float* weights,
                            float* output) {
  const Index whole = slices.elements / kBlock * kBlock;
  for (Index at = 0; at < whole; at += kBlock)
    sum_taps<kBlock>(slices, at, indices, weights, output);
  if constexpr (INNER_AT >= 0) {
    for (Index at = whole; at < slices.elements; at += kLanes)
      sum_taps<kLanes>(slices, at, indices, weights, output, slices.elements - at);
  } else if constexpr (INNER % kBlock != 0) {
    sum_taps<INNER % kBlock>(slices, whole, indices, weights, output);
  }
}

}  // namespace

// The arguments are the input, the indices, the weights, the output and the sizes.
HONE_ENTRY void hone_run(void* const* arguments, Index task, Index) {
  const auto* indices = static_cast<const Pick*>(arguments[1]);
  const auto* weights = static_cast<const float*>(arguments[2]);
  const Index size = chosen<SIZE_AT>(arguments[4], SIZE);
  const Index picks = chosen<PICKS_AT>(arguments[4], PICKS);
  const Index inner = chosen<INNER_AT>(arguments[4], INNER);
  const Index bytes = inner * ELEMENT_BYTES;
  const Range share = share_of(chosen<OUTER_AT>(arguments[4], OUTER) * picks, task, kTasks);
  for (Index block = share.begin / picks; block * picks < share.end; ++block) {
    const Slices slices = {static_cast<const char*>(arguments[0]) + block * size * bytes, size,
                           inner};
    char* output = static_cast<char*>(arguments[3]) + block * picks * bytes;
    const Index end = min(picks, share.end - block * picks);
    for (Index pick = max(0, share.begin - block * picks); pick < end; ++pick) {
      if constexpr (TAPS == 0) {
        __builtin_memcpy(output + pick * bytes, slices.at(indices + pick), bytes);
      } else {
        sum_slices(slices, indices + pick * TAPS, weights + pick * TAPS,
                   reinterpret_cast<float*>(output) + pick * inner);
      }
    }
  }
}
